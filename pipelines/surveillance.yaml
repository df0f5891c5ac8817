description: Vehicles by type, and people by the classes that you teach.
stages:
  detect:
    kind: detect
    model: detr-resnet-50
    objects:
      vehicle:
        classes: [car, truck, bus]
        threshold: auto
      person:
        threshold: auto
  type:
    kind: classify
    model: resnet18
    input: detect
    select: vehicle
    classes: [car, truck, bus]
  # It has no classes, and answers `unknown` until you add some and label examples.
  role:
    kind: classify
    model: resnet18
    input: detect
    select: person
