_target_: ubss.separate
label: AR-ML
given: [mixing]
method: ar_ml
