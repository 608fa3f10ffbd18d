# Liu et al., Table II
kind: ar
n_sensors: 3
n_sources: 5
n_samples: 5000
