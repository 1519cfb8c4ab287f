"""The pages of `diff --html` and `partition --html`, in headless Chromium."""

import json
import re
import subprocess
from urllib.parse import unquote

from helpers import ROOT, regraft, regraft_json, save

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>&amp;"

# Acts as a user does, through the page's elements. It runs after the page's own scripts.
DRIVER = """<script>
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((each) => each.textContent.replaceAll("\\u00a0", " "));
const click = (selector) => all(selector)[0].dispatchEvent(new MouseEvent("click"));
const type = (text) => new Promise((done) => {
  Object.assign(all("#search")[0], {value: text}).dispatchEvent(new Event("input"));
  setTimeout(done, 500);
});
const overlaps = () => all(".pane").some((pane) => {
  const rects = [...pane.querySelectorAll("rect")].map((rect) => rect.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  return rects.some((a, i) => rects.slice(0, i).some((b) => meet(a, b)));
});
const seen = {};
(async () => { STEPS })().catch((error) => (seen.error = error.stack)).then(() => {
  seen.foreign = all("img, iframe, link, [src], [href]").length + performance.getEntriesByType("resource").length;
  document.documentElement.textContent = `seen:${encodeURIComponent(JSON.stringify(seen))}:`;
});
</script>"""


def browse(page, steps):
    """Loads the page, runs `steps`, and returns what they put into `seen`."""
    page.write_text(page.read_text() + DRIVER.replace("STEPS", steps))
    flags = ["--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr"]
    flags += [f"--user-data-dir={page.parent / 'profile'}", "--window-size=1400,900", "--virtual-time-budget=5000"]
    done = subprocess.run(
        ["chromium-headless-shell", *flags, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    )
    assert ":CONSOLE" not in done.stderr, done.stderr
    seen = json.loads(unquote(re.search(r"seen:([^:]*):", done.stdout)[1]))
    assert "error" not in seen and seen.pop("foreign") == 0, seen
    return seen


def layers(path, activation):
    """6,000 nodes. One of those that `activation` stands for has a hostile name."""
    lines = ["v0 = Neg(x)"]
    for i in range(1500):
        name = json.dumps(HOSTILE if i == 1000 else f"layer{i}/activation")
        lines.append(f"t{i} = {activation}(Tanh(Mul(v{i}, {i + 2}))) as {name} v{i + 1} = Add(v{i}, t{i})")
    return save("graph(x: f32[64]) {\n" + "\n".join(lines) + " return v1500 }", path)


def test_the_changes_of_a_large_model(tmp_path):
    page = tmp_path / "page.html"
    a, b = layers(tmp_path / "<b>a.graph", "Relu"), layers(tmp_path / "b.graph", "Abs")
    regraft("diff", a, b, "--html", page, status=1)
    assert "Permission is hereby granted" in page.read_text() and HOSTILE not in page.read_text()
    seen = browse(
        page,
        """
        seen.top = texts("h1, #count, h2");
        seen.verdict = texts("#facts span")[0];
        seen.panes = [1, 2].map((i) => texts(`.pane:nth-child(${i}) .op`));
        seen.overlaps = overlaps();
        seen.edges = all(".edge").length;
        click("#next");
        seen.next = texts("[aria-current]");
        await type("ONERROR relu");
        seen.found = texts("#count, [aria-current], .found .op");
        click(".found");
        seen.details = texts("dd")[0];
        await type("no such thing");
        seen.none = texts("#count, #panes");
        """,
    )
    assert seen.pop("verdict").startswith("The results differ")
    assert seen == {
        "top": ["<b>a.graph → b.graph", "1,500 regions", "Relu → Abs"],
        "panes": [["Tanh", "Relu", "Add"], ["Tanh", "Abs", "Add"]],
        "overlaps": False,
        "edges": 4,
        "next": ["layer1/activation"],
        "found": ["1 of 1,500 regions", HOSTILE, "Relu"],
        "details": HOSTILE,
        "none": ["0 of 1,500 regions", "Nothing here matches."],
    }


def test_the_partition_of_a_large_model(tmp_path):
    page = tmp_path / "page.html"
    rules = "composite npu.unit: (Neg | Mul | Add | Tanh)(xs...)\n"
    rules += 'composite npu.abs: Abs(x) where rank(x) == 4 else "<i>4-D</i> only"'
    command = "partition", layers(tmp_path / "a.graph", "Abs"), "--target", save(rules, tmp_path / "npu.rules")
    report = regraft_json(*command, "--html", page)
    seen = browse(
        page,
        """
        seen.facts = texts("#facts span");
        await type("onerror");
        seen.details = texts("dd");
        seen.remarks = texts(".found .remark").join(" ");
        seen.overlaps = overlaps();
        seen.fills = all(".box:not(.elsewhere)").map((box) => [
          box.querySelector(".remark").textContent, getComputedStyle(box.querySelector("rect")).fill]);
        """,
    )
    reason = next(entry["reason"] for entry in report["unsupported"] if entry["node"] == HOSTILE)
    assert seen["facts"] == [f"{len(report['regions']):,} regions with 4,501 nodes", "1,500 nodes left out"]
    assert "<i>4-D</i> only" in reason and seen["remarks"] == reason and seen["details"][:2] == [HOSTILE, reason]
    assert not seen["overlaps"]
    fills = dict(seen["fills"])
    assert len({tuple(pair) for pair in seen["fills"]}) == len(fills) == len(set(fills.values())) > 10


def test_a_page_changes_nothing_else_and_is_reproducible(tmp_path):
    command = "partition", ROOT / "examples" / "demo.onnx", "--target", ROOT / "examples" / "npu.rules"
    regraft(*command, "-o", tmp_path / "plain.onnx")
    regraft(*command, "-o", tmp_path / "paged.onnx", "--html", tmp_path / "first.html")
    regraft(*command, "--html", tmp_path / "second.html")
    assert (tmp_path / "plain.onnx").read_bytes() == (tmp_path / "paged.onnx").read_bytes()
    assert (tmp_path / "first.html").read_bytes() == (tmp_path / "second.html").read_bytes()
