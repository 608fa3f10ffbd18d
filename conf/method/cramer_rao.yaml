_target_: ubss.identification.cramer_rao.cramer_rao
label: Cramér-Rao bound
task: bound
max_trials: 2
