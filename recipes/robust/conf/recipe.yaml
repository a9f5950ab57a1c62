# `recipe` holds the script's own settings; every other section holds a command's options.
# Model sizes and the amount of augmentation are in size-*.yaml.
recipe:
  sample-frequency: 8000
  frame-length: 25
  frame-shift: 15
  calibration-copy: add-noise.calibration

make-protocol: {min-duration: 10}
copy-audio:  # how audio is read, such as `channel: 0`

filter-channel: {max-low-freq: 150, min-high-freq: 3400}
filter-channel.narrow: {max-low-freq: 450, min-high-freq: 3000}
add-reverb: {max-rt60: 0.6}
add-noise.loud: {snr: [2, 5, 8, 11, 14]}
add-noise.faint: {snr: [17, 22, 27, 32]}
make-colored-noise:
add-noise.colored: {snr: [8, 12, 16, 20, 25, 30]}
sample-segments.calibration: {duration: [3, 5, 8, 12, 20, 40]}
add-noise.calibration: {snr: [3, 8, 13, 20, 30, 60, 100]}

# Speech is found in the energy of one broad filter, so that neither rumble nor hiss hides it.
compute-mfcc.speech:
  num-mel-bins: 1
  num-ceps: 1
  low-freq: 100
  use-energy: false
  preemphasis-coefficient: 0
# Anything within four frames of speech counts, which keeps weak consonants.
detect-speech: {vad-frames-context: 4, vad-proportion-threshold: 0.1}

# The subsystems. Linear filters suffer less from a change of session, and mel ones from noise.
compute-mfcc: {high-freq: -50}
compute-mfcc.linear14: {frequency-scale: linear, num-mel-bins: 24, num-ceps: 14}
append-deltas.linear14: {delta-order: 1, delta-window: 1}
compute-mfcc.linear10: {frequency-scale: linear, num-mel-bins: 20, num-ceps: 10, raw-energy: false}
append-deltas.linear10: {delta-order: 1, delta-window: 2}
compute-mfcc.mel12: {num-mel-bins: 24, num-ceps: 12}
append-deltas.mel12: {delta-order: 1, delta-window: 2}
compute-mfcc.mel20: {num-mel-bins: 32, num-ceps: 20}
append-deltas.mel20: {delta-order: 1, delta-window: 1}

# Above 30 dB the SNR tells rooms apart, not errors. The weaker side limits what the other gains.
calibrate-qmf: {objective: binary, quality-cap: snr=30, cross-terms: true}
train-discount:
tabulate-results: {costs: sre08}
make-report: {costs: sre08}
