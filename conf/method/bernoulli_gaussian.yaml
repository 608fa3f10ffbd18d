_target_: ubss.${sweep.task}
label: Bernoulli-Gaussian
given: [mixing, convolutive]
method: bernoulli_gaussian
