# The paper's front end and protocol. Model sizes are in size-*.yaml.
# `recipe` holds the script's own settings; every other section holds a command's options.
recipe:
  sample-frequency: 8000
  frame-shift: 10
  min-duration: 40      # section 3; background training data is exempt
  enhance: true         # Wiener filtering with IMCRA
  compound: true        # end with the compound likelihood ratio
  phone-recordings: 30  # for Figures 1 and 2; 0 skips them

make-protocol:          # how a corpus is read, such as `channel: 0`
copy-audio:             # the same for --data
enhance-audio:
compute-mfcc: {preset: duration}
detect-speech: {method: gaussian}
append-deltas: {delta-order: 2}
warp-feats: {window-frames: 301}

acc-ubm:
update-ubm:
acc-stats:
acc-stats.train: {order: 2}
acc-extractor:
update-extractor:

truncate-feats.train: {duration: [5, 10, 20, 40], offset: random}
truncate-feats.test: {duration: [5, 10, 20, 40], offset: random}
estimate-dur-cov: {scaling: paper}
synth-ivectors: {num-copies: 4}

train-plda: {cap-dims: true}
score-plda:
calibrate-linear:
calibrate-qmf:
compound-llr: {p-known: 0.5}
decode-phones:
tabulate-results: {p-known: 0.5, skip-undefined: true}
make-report: {costs: sre12}
