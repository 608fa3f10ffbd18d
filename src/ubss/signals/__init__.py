"""Make data: AR, sparse and speech sources, mixing matrices and noise."""
