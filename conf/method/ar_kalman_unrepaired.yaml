# Table I as written. It diverges, and is here only to show that.
_target_: ubss.recovery.ar_kalman.ar_kalman_unrepaired
label: AR-Kalman, unrepaired
order: ${order}
frame: ${frame}
