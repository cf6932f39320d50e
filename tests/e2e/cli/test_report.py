import html
import json
import re
import shutil
import subprocess

import pytest
from mixed_models import save_with_softmax
from small_models import DIGITS

MARKUP = '</script><!--<script>document.title="run"</script><img src=x> {{data}} & é'

# What a reader would see and do. The browser prints the page, so the findings go into it.
VISIT = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const visible = (selector) => all(selector).filter((mark) => mark.getBoundingClientRect().width > 0).length;
const column = (index) => all("#layers tbody tr").map((row) => row.cells[index].textContent);
const found = {title: document.title, images: all("img").length, names: column(1), problems,
               fallback: document.querySelector("#fallback").innerText,
               overflows: document.documentElement.scrollWidth > innerWidth,
               colours: new Set(all("#graph rect[data-layer]").map((box) => box.getAttribute("fill"))).size};
for (const view of ["graph", "time", "roofline", "memory", "errors"])
  found[view] = visible(`#${view} [data-layer]`);
all("#roofline [data-layer]")[0].dispatchEvent(new PointerEvent("pointerover", {bubbles: true}));
found.tooltip = document.querySelector("#tooltip").innerText;
all("#layers th button").find((button) => button.textContent === "Time").click();
found.slowest = Number(column(0)[0]);
document.querySelector("#filter").value = "conv";
document.querySelector("#filter").dispatchEvent(new Event("input"));
found.filtered = column(1);
document.body.replaceChildren(JSON.stringify(found));
</script>"""
LISTEN = "<script>const problems = []; onerror = (message) => problems.push(message);</script>"


def visit(page):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("there is no Chromium")
    copy = page.with_name("visited.html")
    copy.write_text(page.read_text().replace("<body>", "<body>" + LISTEN).replace("</body>", VISIT + "</body>"))
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'profile'}"]
    result = subprocess.run([browser, *options, "--dump-dom", copy.as_uri()], capture_output=True, timeout=120)
    return json.loads(html.unescape(re.search("<body>(.*)</body>", result.stdout.decode(), re.DOTALL)[1]))


def report_on_markup(dlac, folder):
    save_with_softmax(folder, MARKUP)
    dlac("report", "model.onnx", "--fallback", "c", "-o", "page.html", "--json", "data.json")
    return json.loads((folder / "data.json").read_text())


def test_the_page_holds_the_json_and_loads_nothing(dlac, tmp_path):
    data = report_on_markup(dlac, tmp_path)
    page = (tmp_path / "page.html").read_text()
    assert json.loads(re.search('id="data">(.*?)</script>', page, re.DOTALL)[1]) == data
    assert not re.search(r"<[^>\n]*\b(src|href)=|url\(|@import", page)

    layers = data["layers"]
    assert [layer["engine"] for layer in layers if layer["flops"] == 2 * 64 * 96 * 96] == ["CONV", "CONV"]
    assert [layer["sources"] for layer in layers] == [[]] + [[index] for index in range(len(layers) - 1)]
    assert [node["name"] for node in data["fallback"]["cpu_nodes"]] == [f"Softmax '{MARKUP}'"]
    assert all(0 < check["total_error"] < 5e-3 and check["passes"] for check in data["errors"])


@pytest.mark.parametrize("target", ["nvdla", "c"])
def test_the_figures_fit_together(dlac, tmp_path, target):
    dlac("report", DIGITS / "model.onnx", "--target", target, "--json", "data.json", "--skip-errors")
    assert [path.name for path in tmp_path.iterdir()] == ["data.json"]
    data = json.loads((tmp_path / "data.json").read_text())
    [processor] = data["processors"]
    assert "errors" not in data and "fallback" not in data
    assert data["seconds"] == pytest.approx(sum(layer["seconds"] for layer in data["layers"]))
    peak_bytes = max(layer["live_bytes"] for layer in data["layers"])
    assert processor["working_bytes"] / 2 < peak_bytes <= processor["working_bytes"]


def test_a_browser_draws_every_view_and_shows_names_as_text(dlac, tmp_path):
    data = report_on_markup(dlac, tmp_path)
    found = visit(tmp_path / "page.html")
    layers = data["layers"]
    assert (found["problems"], found["title"], found["images"]) == ([], "model.onnx on nvdla", 0)
    assert found["names"] == [layer["name"] for layer in layers]
    assert MARKUP in found["fallback"] and "the hardware has no softmax" in found["fallback"]
    assert (found["graph"], found["colours"], found["overflows"]) == (len(layers), 2, False)
    assert all(found[view] >= 2 for view in ["time", "roofline", "memory", "errors"])
    assert "bound by" in found["tooltip"]
    assert layers[found["slowest"]]["seconds"] == max(layer["seconds"] for layer in layers)
    assert sorted(found["filtered"]) == ["MatMul 'first'", "MatMul 'second'"]
