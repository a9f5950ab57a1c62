# Section 3.2. Each job needs 3 GB.
recipe: {ubm-passes: 4, extractor-passes: 10}
prepare-task: {by-gender: true}
train-ubm: {num-gauss: 1024}
acc-ubm: {subsample: 5}
split-feats: {duration: 600}
init-extractor: {ivector-dim: 600}
train-plda: {speaker-dim: 200}
