sweep:
  name: snr
  task: separate
  axis: signals.snr
  points:
  - 10
  - 30
  by: {}
  measures:
  - sir
  - sdr
  - sar
  - nmse
  figure: curves
  excerpt: 0
signals:
  kind: ar
  n_sensors: 3
  n_sources: 5
  n_samples: 500
  snr: null
  mixing_error: null
  matrix: random
  min_angle: 5.0
  min_norm: 1.0
  source_order: 10
  path: null
  rate: 16000
  sparsity: 0.75
  amplitudes: gaussian
methods:
- ar_kalman
- mln
- ar_ml_blind
method:
  ar_kalman:
    _target_: ubss.separate
    label: AR-Kalman
    method: ar_kalman
    order: 3
    frame: null
  mln:
    _target_: ubss.separate
    label: MLN
    method: mln
    stft: null
  ar_ml_blind:
    _target_: ubss.separate
    label: AR-ML, only Q known
    given:
    - n_sources
    method: ar_ml
order: 3
frame: null
filter_length: 1
scorer: ubss
trials: 3
seed: 0
