"""Groups without labels: k-means, and Gaussian mixtures fitted by EM."""
