# How many 640×360 street cameras one engine on one core admits, at the costs that
# `driftline bench capacity --engines 1 --cores 1` printed.
seconds: 10
partitions: 1
admission: true
policies: [driftline]

models:
  - name: student
    per_camera: true
    variants:
      - {name: int8, item_ms: 5.0}
  - name: trunk
    variants:
      - {name: exit1, item_ms: 0.9}

cameras:
  - name: street
    count: 25
    # For each frame, 1.8 ms of decoding and 2.3 of other work.
    decode_cores: 0.02
    stages:
      - {name: detect, model: student}
      - {name: type, model: trunk}
