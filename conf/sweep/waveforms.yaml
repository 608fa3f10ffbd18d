# @package _global_
# Liu et al., Fig. 1. The figure shows trial 0; the other trials measure the filter's start-up.
sweep:
  name: waveforms
  axis: order
  points: [3]
  figure: waveforms
  excerpt: 200
methods: [mln, ar_kalman]
trials: 30
