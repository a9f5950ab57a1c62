# For the demo's hour of synthetic voices.
recipe: {ubm-passes: 1, extractor-passes: 3}
prepare-task: {by-gender: false, train-piece: 15, enroll-piece: 15, test-piece: 10}
train-ubm: {num-gauss: 32, num-frames: 50000}
split-feats: {duration: 5}
init-extractor: {ivector-dim: 40}
