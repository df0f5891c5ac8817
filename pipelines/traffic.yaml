description: Vehicles, each classified as a car, a truck or a bus.
stages:
  detect:
    kind: detect
    model: detr-resnet-50
    objects:
      vehicle:
        classes: [car, truck, bus]
        threshold: auto
  type:
    kind: classify
    model: resnet18
    input: detect
    select: vehicle
    classes: [car, truck, bus]
