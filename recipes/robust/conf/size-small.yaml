# For tens of hours and a few hundred speakers.
recipe:
  subsystems: linear14 linear10 mel12 mel20
  speeds: 0.8 0.9 1.0 1.1 1.2
  cohort-speeds: 0.9 1.0 1.1
  # Each speed gets each of these copies: `clean`, or sections of recipe.yaml joined by +.
  copies: >-
    clean
    filter-channel+add-reverb
    add-noise.faint+filter-channel.narrow
    add-reverb+add-noise.faint
    add-noise.colored
    add-noise.loud
    add-reverb+add-noise.loud+filter-channel
sample-segments.train: {duration: 10, max-cuts: 2}
train-ubm: {num-gauss: 256, num-frames: 400000}
train-nap: {rank: 300}
score-cosine: {cohort-top: 100}
