_target_: ubss.separate
label: Bernoulli-Gaussian, blind
given: [convolutive]
method: bernoulli_gaussian
