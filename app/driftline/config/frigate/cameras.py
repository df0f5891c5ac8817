"""Each camera of a Frigate config as an entry, with a sentence for whatever it goes without."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from driftline.config.camera_entry import CameraEntry, CameraFile, distinct
from driftline.config.frigate.objects import PERSON, is_known, settings_for
from driftline.config.frigate.sections import Camera, Config, Input
from driftline.config.frigate.shapes import Shapes, masks_in
from driftline.config.frigate.streams import RESHAPING, Stream, Streams, UnreadableInputError
from driftline.config.names import plain_key, quoted
from driftline.config.yaml_file import YamlFile

T = TypeVar("T")


def read_frigate(file: YamlFile, variables: Mapping[str, str]) -> CameraFile:
    """`variables` fill its `{FRIGATE_NAME}`s. Raises `ConfigError`."""
    config = file.validate(Config)
    if not config.cameras:
        raise file.mistake((), "it has no `cameras:`. Choose Frigate's config.yml, or a CSV file.")
    if not any(camera.ffmpeg.inputs for camera in config.cameras.values()):
        raise file.mistake(
            ("cameras",),
            "no camera has `ffmpeg: inputs:`, so this is not Frigate's config. "
            "A Driftline site file is for `driftline serve --config`.",
        )
    streams = Streams(config, variables)
    entries = []
    left_out = []
    for name, camera in config.cameras.items():
        try:
            entries.append(_entry(file, name, camera, config, streams))
        except UnreadableInputError as error:
            left_out.append(f"The camera {quoted(name)} is left out: its stream {error}")
    left_out += _unread(key for key in config.unread() if not key.startswith("cameras."))
    return CameraFile(file.path, distinct(entries), tuple(left_out), tuple(streams.missing))


def _entry(
    file: YamlFile, name: str, camera: Camera, site: Config, streams: Streams
) -> CameraEntry:
    source, main, notes = _streams(camera, streams)
    wanted = _inherited(camera.objects.track, site.objects.track)
    wanted = (PERSON,) if wanted is None else wanted
    tracked = tuple(dict.fromkeys(filter(is_known, wanted)))
    if unknown := [label for label in wanted if not is_known(label)]:
        notes.append(
            f"It does not look for {', '.join(unknown)}, which the bundled detector does not know. "
            "You can teach it an object from a picture, or have it look for any animal."
        )
    layout: dict[str, Any] = {}
    settings = settings_for(tracked or (PERSON,)) | _switches(camera, site)
    if not tracked:
        notes.append("It tracks nothing that Driftline can find, so it looks for people.")
    if _is_reshaped(camera, site):
        notes.append(
            "FFmpeg turns or crops its picture for Frigate. Driftline analyses it as the camera "
            "sends it, so any zones and masks are left out. Draw them again."
        )
    else:
        shapes = Shapes(_size(camera, site), tracked or (PERSON,))
        zones = shapes.zones(camera.zones)
        ignore = shapes.ignore_masks(site.objects, camera.objects)
        layout = {sort: found for sort, found in (("zones", zones), ("ignore", ignore)) if found}
        notes += shapes.notes
    notes += [*_caveats(camera, site), *_unread(camera.unread())]
    return CameraEntry(
        file.path,
        file.line(("cameras", name)),
        name,
        source,
        settings=settings,
        layout=layout,
        clip_source=main,
        notes=tuple(dict.fromkeys(notes)),
    )


def _streams(camera: Camera, streams: Streams) -> tuple[str, str | None, list[str]]:
    """The address to analyse, the one for clips if that is another, and notes on them."""
    inputs = camera.ffmpeg.inputs
    if not inputs:
        raise UnreadableInputError("is not given. Add `ffmpeg: inputs:` to it.")
    # Frigate gives a lone input every role. `clips` is what `record` was called until 0.9.
    detect = _with_role(inputs, "detect") or inputs[0]
    record = _with_role(inputs, "record") or _with_role(inputs, "clips") or detect
    notes = []
    main: Stream | None = None
    try:  # First, so that its variables are asked for together with the other's.
        main = streams.resolve(record.path)
    except UnreadableInputError as error:
        notes.append(f"Clips are cut from the stream that is analysed: its record stream {error}")
    source = streams.resolve(detect.path)
    notes += [each.caveat for each in (source, main) if each and each.caveat]
    for other in inputs:
        if other.path not in (detect.path, record.path):
            notes.append(f"Its input for {', '.join(other.roles) or 'no role'} is left out.")
    is_other = main is not None and main.address != source.address and "://" in main.address
    return source.address, main.address if main and is_other else None, notes


def _with_role(inputs: Iterable[Input], role: str) -> Input | None:
    return next((each for each in inputs if role in each.roles), None)


def _switches(camera: Camera, site: Config) -> dict[str, Any]:
    """Only what the file states, so that a camera that is imported again keeps the rest."""
    detects = _inherited(camera.detect.enabled, site.detect.enabled)
    stated = [each for each in (camera.enabled, detects) if each is not None]
    settings = {
        "paused": not all(stated) if stated else None,
        "clips": _inherited(camera.record.enabled, site.record.enabled),
        "fps": _inherited(camera.detect.fps, site.detect.fps),
    }
    return {key: value for key, value in settings.items() if value is not None}


def _caveats(camera: Camera, site: Config) -> Iterator[str]:
    if camera.enabled is False:
        yield "It is paused, because it is switched off in Frigate."
    elif _inherited(camera.detect.enabled, site.detect.enabled) is False:
        yield "It is paused, because its detection is switched off in Frigate."
    if masks_in(site.motion.mask, camera.motion.mask):
        yield (
            "Its motion masks are left out. Frigate still reports a person under one, "
            "and an ignore mask here would not."
        )
    alerts = _inherited(camera.review.alerts.required_zones, site.review.alerts.required_zones)
    if alerts:
        yield (
            f"Frigate alerts only for the zones {', '.join(alerts)}. "
            "Choose those when you add a destination under Alerts. Cameras with none of the "
            "chosen zones then need a destination of their own."
        )


def _size(camera: Camera, site: Config) -> tuple[int, int] | None:
    width = camera.detect.width or camera.width or site.detect.width
    height = camera.detect.height or camera.height or site.detect.height
    return (width, height) if width and height else None


def _is_reshaped(camera: Camera, site: Config) -> bool:
    own = (camera.ffmpeg.model_extra or {}).get("output_args")
    shared = _key((site.model_extra or {}).get("ffmpeg"), "output_args")
    arguments = _key(own, "detect") or _key(shared, "detect")
    return RESHAPING.search(str(arguments)) is not None


def _key(section: object, key: str) -> object:
    items = section.items() if isinstance(section, dict) else ()
    return next((value for name, value in items if plain_key(name) == key), None)


def _inherited(own: T | None, site: T | None) -> T | None:
    return site if own is None else own


def _unread(keys: Iterable[str]) -> list[str]:
    named = ", ".join(sorted(set(keys)))
    return [f"These settings are not carried over: {named}."] if named else []
