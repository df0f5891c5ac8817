"""A touch screen, with the browser's own scrolling and gestures."""


def finger(page):
    """Returns a function that draws a finger through points on the screen."""
    device = page.context.new_cdp_session(page)
    device.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def touch(*points):
        for index, (x, y) in enumerate(points):
            kind = "touchMove" if index else "touchStart"
            device.send(
                "Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]}
            )
        device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    return touch
