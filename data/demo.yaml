# The demo corpus: `ivtk make-demo-corpus` generates it from this seed.
seed: 2013
rate: 8000
# For each part and gender: speakers, and the sessions and seconds of each.
parts:
  train: {speakers: 10, sessions: 2, seconds: 30}
  dev: {speakers: 5, sessions: 2, seconds: 62}
  eval: {speakers: 5, sessions: 2, seconds: 62}
noise-seconds: 20
