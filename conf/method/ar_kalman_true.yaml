_target_: ubss.separate
label: AR-Kalman, true AR
truth: [ar]
method: ar_kalman
