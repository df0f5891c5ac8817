"""What people do on every page."""

HOSTILE = "<img onerror=alert(1) src=x>/../=1+1"


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def go(page, tab):
    page.get_by_role("navigation").get_by_role("link", name=tab).click()


def open_camera(page, name):
    go(page, "Cameras")
    page.get_by_role("link", name=name, exact=True).click()
