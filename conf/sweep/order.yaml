# @package _global_
# Liu et al., Fig. 2
sweep:
  name: order
  axis: order
  points: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]
methods: [ar_kalman, ar_kalman_true, mln, disjoint, nondisjoint]
