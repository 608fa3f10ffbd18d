_target_: ubss.separate
label: AR-Kalman
method: ar_kalman
order: ${order}
frame: ${frame}
