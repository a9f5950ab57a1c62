# For the demo's hour of synthetic voices.
recipe: {ubm-passes: 1, extractor-passes: 3, phone-recordings: 0}
prepare-task: {by-gender: false}
train-ubm: {num-gauss: 32, num-frames: 50000}
acc-stats: {posterior-scale: 0.1}
split-feats: {duration: 5}
init-extractor: {ivector-dim: 40}
truncate-feats.test: {max-cuts: 4}
