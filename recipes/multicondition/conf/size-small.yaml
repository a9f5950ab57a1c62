# For tens of hours and a few hundred speakers. Genders are pooled.
recipe: {ubm-passes: 1, extractor-passes: 6}
# Sessions are few, so each is cut into utterances; enrolment ones differ in length.
prepare-task: {by-gender: false, train-piece: 30, enroll-piece: 30, test-piece: 20}
train-ubm: {num-gauss: 256}
split-feats: {duration: 15}
init-extractor: {ivector-dim: 200}
train-plda: {speaker-dim: 200}
