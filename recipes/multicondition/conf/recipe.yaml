# The paper's front end and protocol. Model sizes are in size-*.yaml.
# `recipe` holds the script's own settings; every other section holds a command's options.
recipe:
  sample-frequency: 8000
  frame-shift: 15
  min-duration: 10

make-protocol:             # how a corpus is read, such as `channel: 0`
prepare-task: {set: eval}  # choose settings with `set: dev`
copy-audio:                # the same for --data
add-noise-data:
detect-speech-vq: {preset: multicondition}
compute-mfcc: {preset: multicondition}
filter-rasta:
append-deltas: {delta-order: 2}
normalize-feats: {norm-vars: true}

acc-ubm:
update-ubm:
acc-stats:
acc-stats.train: {order: 1}
acc-extractor:
update-extractor:

train-plda: {cap-dims: true}
tabulate-results: {costs: sre08}
make-report: {costs: sre08}
