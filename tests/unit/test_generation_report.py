"""What the terminal, Markdown, the page, its charts and the CSV say of text generation."""

import csv
import io
import json
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from orchestrator.analysis.compare import Side, compare
from orchestrator.analysis.evidence import Evidence
from orchestrator.analysis.summarize import summarize
from orchestrator.domain.work import Status
from orchestrator.report import answer, csv_file, markdown, terminal
from orchestrator.report.blocks import COLUMNS, Table
from orchestrator.report.case_section import case_section
from orchestrator.report.cases import case_groups
from orchestrator.report.charts.canvas import look
from orchestrator.report.charts.drawing import draw
from orchestrator.report.page import html, of_result
from orchestrator.report.page.parts import Gallery
from orchestrator.report.published_section import published_section
from orchestrator.store import shipped
from tests.generation_results import generated, turn


class Document(HTMLParser):
    """The tags of some HTML, and the text that a reader sees."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def words(text):
    return " ".join(text.split())


def documents(result):
    """The page, and summary.md as a browser gets it."""
    page = html.render(of_result.page(Evidence([result]), "off"))["report.html"]
    rendered = MarkdownIt().enable(["table", "strikethrough"]).render
    return Document(page), Document(rendered(markdown.render(summarize(*result))))


def full_reports(result):
    texts = (terminal.render(summarize(*result)), *(shown.text for shown in documents(result)))
    return list(map(words, texts))


def brief(result):
    return words(terminal.render_brief(summarize(*result)))


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(csv_file.render(summarize(*result)))))


def charts(result, kind):
    sections = of_result.page(Evidence([result]), "on").sections
    galleries = (part for s in sections for part in s.parts if isinstance(part, Gallery))
    return [chart for gallery in galleries for chart in gallery.charts if chart.kind == kind]


def points(chart, label):
    (series,) = (series for series in chart.plot.series if series.label == label)
    return [(point.x, round(point.y, 6)) for point in series.points]


def test_the_answer_names_a_leader_for_the_first_token_and_one_for_the_rest():
    assert answer.sentences(summarize(*generated(noise=0))) == [
        "Time to first token: pytorch is the fastest, at 100 ms: 1.50x (1.50-1.50) as fast as "
        "openvino.",
        "Time per token: openvino is the fastest, at 10 ms: 1.50x (1.50-1.50) as fast as "
        "onnxruntime.",
    ]


def test_an_uncertain_lead_among_precisions_names_its_rival():
    first_token, _ = answer.sentences(summarize(*generated(precision="fp32,int8")))
    assert re.search(r"not surely faster than pytorch in (fp32|int8)", first_token)


def test_the_brief_report_of_a_quantised_case_fits_the_screen_with_bits_cache_and_shares():
    text = terminal.render_brief(summarize(*generated(precision="int4", noise=0)))
    assert max(map(len, text.splitlines())) <= COLUMNS
    assert "contender weights bits cache top-1 KL of bandwidth of FLOP/s" in words(text)
    assert "openvino Q4_0 4.5 fp16 80.0% 0.2 32% 43%" in words(text)
    assert "parts from the reference's at token 5" in words(text)


def test_the_full_report_has_the_weights_the_agreement_and_both_ceilings():
    result = generated(precision="int8", noise=0)
    summary = summarize(*result)
    blocks = case_section(case_groups(summary)[0], summary)
    (table,) = (block for block in blocks if isinstance(block, Table) and "bits" in block.headers)
    assert dict(zip(table.headers, table.rows[0], strict=True)) == {
        **{"contender": "openvino", "weights": "Q8_0", "bits": "8.5", "cache": "fp16"},
        **{"top-1": "97.0%", "KL": "0.002", "perplexity": "1.002"},
        **{"decoding GB/s": "21.2", "of bandwidth": "42%"},
        **{"prompt GFLOP/s": "171", "of FLOP/s": "43%"},
    }
    for text in full_reports(result):
        assert "Q8_0" in text
        assert "The true bits per weight" in text
        assert "Decoding's ceiling: 50 GB/s" in text
        assert "The prompt's ceiling: 400 GFLOP/s" in text


def test_a_share_above_a_ceiling_and_a_cut_model_are_explained():
    notes = ("Decoding can exceed", "prompt can exceed", "cut to 2 of its 28 layers")
    usual, odd = brief(generated()), brief(generated({"pytorch": (0.01, 0.001)}, layers="2"))
    assert [(note in usual, note in odd) for note in notes] == [(False, True)] * 3


def test_a_p99_has_a_star_only_if_single_runs_are_too_short_for_one():
    short, long = (brief(generated(noise=0, passes=passes)) for passes in (3, 7))
    assert " 10* " in short
    assert "A p99 with a * is of all runs together" in short
    assert "*" not in long


def test_a_wrong_contender_is_not_said_to_have_the_references_text():
    manifest, runs = result = generated()
    assert "The text of all contenders is the reference's" in brief(result)
    runs[-1].status, runs[-1].reason = Status.WRONG_OUTPUT, "it stopped after 3 of 32 tokens"
    for text in (brief((manifest, runs)), *full_reports((manifest, runs))):
        assert "The text of openvino and pytorch is the reference's" in text
        assert "it stopped after 3 of 32 tokens" in text
        assert "orchestrate explain" not in text


def test_a_cell_past_the_cases_tolerance_is_shown_with_its_engines_warning():
    result = generated()
    run, warning = result[1][0], "it looks GELU up in a table of fp16 values"
    run.status, run.reason, run.warnings = Status.WRONG_OUTPUT, "its logits err by 3e-04", [warning]
    assert [cell.tolerance for cell in summarize(*result).cells] == [1e-4] * 3
    for text in (brief(result), *full_reports(result)):
        assert run.reason in text
        assert warning in text
    assert all("error allowed: 1.0e-04" in text for text in full_reports(result))


def test_the_metrics_are_charted_against_the_prompts_length_and_the_batch():
    result = generated(noise=0, passes=1, rounds=2, prompt_tokens="64,256", batch="1,4")
    swept = {(chart.title, chart.subject): chart for chart in charts(result, "sweep")}
    by_length = "gpt-j-6b generation, 32 tokens out, batch 1, fp32, cpu"
    by_batch = "gpt-j-6b generation, 64 tokens in, 32 out, fp32, cpu"
    first_token = swept["Time to first token by prompt tokens", by_length]
    assert points(first_token, "pytorch") == [(64, 50), (256, 200)]
    assert first_token.caption.startswith("Lower is better.")
    assert points(swept["Time per token by batch", by_batch], "openvino") == [(1, 10), (4, 13)]
    throughput = swept["Throughput by batch", by_batch]
    assert points(throughput, "pytorch")[1] == (4, round(4 * 32 / (0.2 + 31 * 0.026), 6))
    assert throughput.caption.startswith("Higher is better.")
    assert points(swept["Peak RAM by batch", by_batch], "pytorch") == [(1, 500), (4, 500)]


def test_a_page_without_room_for_all_sweeps_has_as_many_of_each_axis():
    sizes = {"prompt_tokens": "32,64,128,256", "batch": "1,2", "precision": "fp32,int8"}
    result = generated(frameworks="pytorch", passes=1, rounds=2, **sizes)
    axes = [chart.plot.x.label for chart in charts(result, "sweep")]
    assert 0 <= axes.count("batch") - axes.count("prompt tokens") <= 3


def test_speed_is_plotted_against_agreement_and_against_divergence():
    result = generated(noise=0, precision="fp32,int8,int4")
    (quality,), (divergence,) = charts(result, "quality"), charts(result, "divergence")
    assert (quality.plot.x.label, quality.plot.y.label) == ("ms/token", "top-1 agreement, %")
    assert quality.caption.startswith("Up and to the left is better.")
    assert points(quality, "openvino, int4") == [(pytest.approx(3.75), 80)]
    assert points(divergence, "openvino, int4") == [(0.2, 3.75)]
    assert points(divergence, "openvino, fp32") == [(1e-6, 10)]
    for chart in (quality, divergence):
        looks = {series.label: (series.style, series.variant) for series in chart.plot.series}
        assert len(set(looks.values())) == 9
        assert (looks["openvino, fp32"], looks["openvino, int4"]) == ((1, 0), (1, 2))
    assert "openvino, int4" in draw(quality)[0]


def test_the_variants_of_a_style_keep_its_colour_and_differ_in_their_markers():
    looks = [look(1, variant) for variant in range(12)]
    assert len({one["color"] for one in looks}) == 1
    assert len({(one["marker"], one["fillstyle"]) for one in looks}) == 12


def test_the_least_quality_rules_out_a_faster_precision():
    summary = summarize(*generated(precision="fp32,int8,int4", min_quality="90%"))
    assert "at least 90% is openvino in int8" in answer.sentences(summary)[1]


def test_a_ranking_says_at_which_batch_it_is():
    assert "Every row is at batch 1," in brief(generated(precision="fp32,int8", batch="1,4"))


def test_a_comparison_shows_every_metric_and_says_which_way_its_ratios_go():
    old, new = (Side.of(*generated({"pytorch": (first, 0.02)}, noise=0)) for first in (0.1, 0.2))
    text = words(terminal.render_comparison(compare(old, new, 0.02, None, None)))
    assert re.search(r"first token ms pytorch 100 200 0\.50+x \S+ slower", text)
    assert re.search(r"peak RAM MB pytorch 500 600 0\.83+x \S+ worse", text)
    assert "the ratio is the old value over the new one" in text


def test_intels_latency_is_a_mean_and_its_tokens_a_second_leave_out_the_prompt():
    manifest, runs = generated(frameworks="pytorch", batch="6", beams="4", new_tokens="5")
    manifest.published = shipped.published("intel-generation")
    for run in runs:
        run.turns = [turn([[2.4, 0.3, 0.1, 0.1, 0.1]])]
    summary = summarize(manifest, runs)
    (table,) = (block for block in published_section(summary) if isinstance(block, Table))
    row = dict(zip(table.headers, table.rows[-1], strict=True))
    assert (row["measured latency ms"], row["measured tokens/s"]) == ("150", "40")
    own = summary.cells[0].metrics
    assert (own["time_per_token"].median, own["tokens_per_s"].median) == pytest.approx((100, 10))


def test_the_csv_has_each_metric_with_its_interval_and_the_facts_of_generation():
    row = csv_rows(generated(precision="int4", noise=0))[1]
    texts = {"metric": "time_per_token", "weight_format": "Q4_0", "cache_precision": "fp16"}
    texts |= {"same_tokens": "False", "time_per_token_p99_median": "", "ceiling_share": ""}
    assert {name: row[name] for name in texts} == texts
    numbers = {
        "metric_median": 3.75,
        "ratio_to_first": 2,
        "time_to_first_token_median": 150,
        "time_to_first_token_ci95_low": 150,
        "time_to_first_token_ci95_high": 150,
        "tokens_per_s_median": 32 / 0.26625,
        "cpu_energy_per_token_median": 50 * 266.25 / 32,
        "prompt_tokens": 128,
        "bits_per_weight": 4.5,
        "kl_divergence": 0.2,
        "quality": 0.8,
        "decoding_ceiling_share": (56.25e6 + 144 * 2e4) / 0.00375 / 5e10,
        "prompt_ceiling_share": 128 * 2e8 / 0.15 / 4e11,
    }
    assert {name: float(row[name]) for name in numbers} == pytest.approx(numbers)


def saying(text, of_reference=False):
    """A result in which every engine generates this text, or else only the reference does."""
    manifest, runs = generated(passes=1, rounds=2)
    for run in runs:
        changes = {"text": None, "same_tokens": None} if of_reference else {"text": text}
        run.generation = run.generation.model_copy(update=changes)
    for name, fixture in manifest.fixtures.items():
        model = fixture.generation.model_copy(update={"text": text})
        manifest.fixtures[name] = fixture.model_copy(update={"generation": model})
    return manifest, runs


@pytest.mark.parametrize("of_reference", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script></details><img src=x> &amp; {{ 7*7 }}",
        "a | b\n|---|---|\n\n# Title\r\n- item\n```",
        '![x](y.png) [a](b) **b** _i_ ~~s~~ `c` \\ "quoted"',
        "\x1b[2J\x07\x00\x08 café 日本語",
    ],
    ids=["html", "blocks", "inline", "control"],
)
def test_generated_text_is_quoted_as_text_in_every_report(text, of_reference):
    result = saying(text, of_reference)
    plain = documents(saying("Hello", of_reference))
    assert [shown.tags for shown in documents(result)] == [shown.tags for shown in plain]
    for report in full_reports(result):
        assert json.dumps(text, ensure_ascii=False) in report


def test_no_control_character_of_generated_text_reaches_a_report():
    controls = "\x00\x1b\x7f\x9b\x85\N{RIGHT-TO-LEFT OVERRIDE}\N{LINE SEPARATOR}\r"
    result = saying(f"a{controls}z")
    summary = summarize(*result)
    renderers = (terminal.render_brief, terminal.render, markdown.render, csv_file.render)
    for text in (*(render(summary) for render in renderers), documents(result)[0].text):
        assert not set(controls) & set(text)


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("=cmd|' /C calc'!A0", "'=cmd|' /C calc'!A0"),
        (" -1", "' -1"),
        ("\n@SUM(A1)", "' @SUM(A1)"),
        ("\x01+1", "' +1"),
        ('a,"b"\r\nc', 'a,"b"  c'),
    ],
)
def test_generated_text_is_one_cell_of_the_csv_and_never_a_formula(text, stored):
    assert [row["text"] for row in csv_rows(saying(text))] == [stored] * 3
