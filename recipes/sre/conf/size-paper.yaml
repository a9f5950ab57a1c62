# Sections 4.2 and 4.3. Each gender needs more than 200 training speakers, and 3 GB a job.
recipe: {ubm-passes: 4, extractor-passes: 10}
prepare-task: {by-gender: true}
train-ubm: {num-gauss: 2048}
acc-ubm: {subsample: 5}
split-feats: {duration: 600}
init-extractor: {ivector-dim: 400}
train-plda: {lda-dim: 200, speaker-dim: 200, channel-dim: 50}
