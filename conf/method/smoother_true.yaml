_target_: ubss.recovery.ar_smoother.ar_smoother
label: Smoother, true AR
truth: [ar, mixing]
