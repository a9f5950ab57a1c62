# For the demo's hour of synthetic voices.
recipe:
  subsystems: linear14 mel12
  speeds: 0.9 1.0 1.1
  cohort-speeds: 0.9 1.0 1.1
  copies: filter-channel add-reverb+add-noise.loud
sample-segments.train: {duration: 8, max-cuts: 3}
train-ubm: {num-gauss: 32, num-frames: 50000}
train-nap: {rank: 20}
score-cosine: {cohort-top: 30}
