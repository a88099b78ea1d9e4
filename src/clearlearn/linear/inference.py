from clearlearn.linear.statistics.inference import summarise as summarise
