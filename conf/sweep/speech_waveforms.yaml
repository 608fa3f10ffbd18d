# @package _global_
# Liu et al., Fig. 6
defaults:
  - override /signals: speech

sweep:
  name: speech_waveforms
  axis: order
  points: [3]
  figure: waveforms
  excerpt: 512
signals:
  matrix: liu_fig6
methods: [mln, ar_kalman]
trials: 1
