import re
import unicodedata

import pytest

from driftline.config.regions import load_regions
from driftline.domain.cameras import Region
from driftline.domain.errors import ConfigError

HEADER = "name,x,y,w,h\n"
CLEAN = HEADER + "Café 1,10.5,20,30,40\n007,1100,200,35,45\n"
BAYS = (Region("Café 1", (10.5, 20, 40.5, 60)), Region("007", (1100, 200, 1135, 245)))
LISTED = (
    "[{name: Café 1, x: 10.5, y: 20, w: 30, h: 40}, {name: 007, x: 1100, y: 200, w: 35, h: 45}]"
)

SAVED = {
    "clean.csv": CLEAN,
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "unicode-text.txt": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "european.csv": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "titled.csv": 'The "north" car park, level 1\n\n' + CLEAN,
    "spaced.csv": CLEAN.replace(",", " , ").replace("\n", ",\n,,,\n\n"),
    "headings.csv": CLEAN.replace(HEADER, "Bay,X,Y,Width,Height\n"),
    "joined.csv": CLEAN + CLEAN,
    "pasted.csv": unicodedata.normalize("NFD", CLEAN).replace(" ", "\xa0"),
    "list.yaml": LISTED,
    "keyed.YML": unicodedata.normalize("NFD", f"regions: {LISTED}"),
}


@pytest.mark.parametrize("name", SAVED)
def test_regions_read_the_same_however_they_were_saved(write, name):
    assert load_regions(write(name, SAVED[name])) == BAYS


def test_a_label_file_gives_each_images_regions_and_none_of_its_labels(write):
    text = "image,weather,bay,x,y,w,h,label\na.jpg,sun,1,1,2,3,4,free\nb.jpg,rain,1,2,2,3,4,free"
    assert load_regions(write("truth.csv", text)) == (
        Region("1", (1, 2, 4, 6), "a.jpg"),
        Region("1", (2, 2, 5, 6), "b.jpg"),
    )


@pytest.mark.parametrize("rows", ["name;x;y;w;h\na;1,125;0;2,5;1", HEADER + "a,1.125,0,2.5,1"])
def test_three_decimals_are_read_where_the_file_shows_its_decimal_mark(write, rows):
    assert load_regions(write("bays.csv", rows))[0].box == (1.125, 0, 3.625, 1)


MISTAKES = {
    "line 1: the header lacks these columns: name or bay or region.": "label,x,y,w,h\nfree,1,2,3,4",
    "line 1: there are two columns named 'x'": "name,x,x,y,w,h\n",
    "it lists no regions": HEADER,
    "line 4: x is 'n/a'": CLEAN + "c,n/a,2,3,4",
    "line 4: h is empty": CLEAN + "c,1,2,3",
    "line 4: w and h must be above 0": CLEAN + "c,1,2,-3,4",
    "line 4: there are more cells than columns": CLEAN + "c,1,5,2,3,4",
    "line 4: this is not valid CSV": CLEAN + '"c,1,2,3,4\nd,1,2,3,4',
    "line 4: the region '007' already has another box": CLEAN + "007,1,2,3,4",
    "line 4: The region 'c' is less than a pixel": CLEAN + "c,0.1,0.2,0.3,0.4",
    "line 2: x is '1,100', where ',' may mark thousands": HEADER + 'a,"1,100",2,3,4',
    "line 2: x is '1.100', where '.' may mark thousands": "name;x;y;w;h\na;1.100;2;3;4",
    "line 4: 'Total' looks like a spreadsheet's total": CLEAN + "Total,1110.5,220,65,85",
    "line 4: 'TOTAL:' looks like a spreadsheet's total": CLEAN + "TOTAL:,,,65,85",
    "line 4: 'Gesamt' looks like a spreadsheet's total": CLEAN + "Gesamt,1110.5,220,65,85",
    "this is not UTF-8 text": b"PK\x03\x04\x14\x00\x06\x00\x08\x00",
    "One frame has 1001 regions": HEADER + "".join(f"{n},1,2,3,4\n" for n in range(1001)),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_or_ambiguous_table_is_refused_with_its_line(write, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_regions(write("bays.csv", MISTAKES[message]))


def test_a_region_may_be_called_total_above_the_last_row(write):
    regions = load_regions(write("pumps.csv", HEADER + "Total,1,2,3,4\nShell,5,2,3,4"))
    assert [region.name for region in regions] == ["Total", "Shell"]


def test_a_wrong_region_in_json_is_refused_with_its_line(write):
    text = '[\n{"name":"a","x":1,"y":2,"w":3,"h":4},\n{"name":"b","x":-9,"y":2,"w":3,"h":4}\n]'
    with pytest.raises(ConfigError, match=r"line 3: .*'b' lies outside the picture"):
        load_regions(write("bays.json", text))
