_target_: ubss.separate
label: AR-ML, only Q known
given: [n_sources]
method: ar_ml
