# For tens of hours and a few hundred speakers. Genders are pooled.
recipe: {ubm-passes: 1, extractor-passes: 6}
prepare-task: {by-gender: false, train-piece: 90}
train-ubm: {num-gauss: 256}
acc-stats: {posterior-scale: 0.1}  # so that the prior shrinks short i-vectors; chosen on DEV
split-feats: {duration: 15}
init-extractor: {ivector-dim: 200}
truncate-feats.test: {max-cuts: 6}  # sessions are few
train-plda: {lda-dim: 150, speaker-dim: 150, channel-dim: 50}
