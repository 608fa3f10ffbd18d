_target_: ubss.separate
label: AR-ML, refined
given: [mixing]
method: ar_ml
refine: true
