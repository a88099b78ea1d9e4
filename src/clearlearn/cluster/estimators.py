"""Kept until clearlearn/__init__.py names the two files."""

from clearlearn.cluster.kmeans_estimator import KMeans as KMeans
from clearlearn.cluster.mixture_estimator import GaussianMixture as GaussianMixture
