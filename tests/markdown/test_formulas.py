import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from parlour.discord.markdown import split


@pytest.mark.parametrize(
    ("latex", "text"),
    [
        (r"\frac{1}{2} \times b", "1/2 × b"),
        (r"x = \frac{-b \pm \sqrt{b^2-4ac}}{2a}", "x = (−b ± √(b² − 4ac))/(2a)"),
        (r"\dfrac{1}{2}mv^2", "(1/2)mv²"),
        (r"2\frac{1}{2}", "2 1/2"),
        (r"\frac{\frac{a}{b}}{c}", "(a/b)/c"),
        (r"\left(\frac{a}{b}\right)^{n+1}", "(a/b)ⁿ⁺¹"),
        (r"\sum_{i=1}^{n} x_i", "∑ᵢ₌₁ⁿ xᵢ"),
        (r"e^{i\pi} + 1 = 0", "e^(iπ) + 1 = 0"),
        (r"\lim_{x \to 0} \frac{\sin x}{x}", r"lim\_(x → 0) ((sin x)/x)"),
        (r"\sqrt[3]{8} \le \sqrt{2}x", "∛8 ≤ √2 x"),
        (r"90^\circ, 1{,}000, 50%", "90°, 1,000, 50%"),
        (r"\boxed{\$1,500 \text{ a month}}", "$1,500 a month"),
        (r"\binom{n}{k} \in \mathbb{N}", "(n choose k) ∈ ℕ"),
        (r"\begin{pmatrix} a & b \\ c & d \end{pmatrix}", "(a, b; c, d)"),
        (r"a*b*c + ||x||", "a∗b∗c + ∣∣x∣∣"),
        (r"8 \div \frac{1}{2} = 16", "8 ÷ (1/2) = 16"),
        (r"8 \div -\frac{1}{2}", "8 ÷ −(1/2)"),
        (r"\frac{1}{2}\% + \frac{n}{2}! + \frac{1}{2}[a]", "(1/2)% + (n/2)! + (1/2)[a]"),
        (r"x^2\frac{1}{2} + 2\frac{1}{2}x", "x²(1/2) + 2 1/2 x"),
        (r"\frac{1}{mgRT} + \frac{1}{\text{time}}", "1/(mgRT) + 1/time"),
        (r"12{,}5 + 0,75 \in [1, 100]", "12,5 + 0,75 ∈ [1, 100]"),
        (r"2\sqrt[5]{x} + \sqrt{2}(x) + \sqrt{n!}", "2(⁵√x) + (√2)(x) + √(n!)"),
        (r"{x^2}^3 + e^{x^2}", "(x²)³ + e^(x²)"),
        (r"a \not= b \not< c", "a ≠ b ≮ c"),
        (r"\overbrace{a+b}^{n}", "(a + b) [n]"),
        (r"x = 1 \tag{2}", "x = 1 (2)"),
        (r"\begin{cases} x, & x>0 \\ 0, & \text{else} \end{cases}", "{x, x > 0; 0, else}"),
        (r"\begin{pmatrix} 1 & 2 \\ & 4 \end{pmatrix}", "(1, 2; , 4)"),
        (r"\ce{2H2 + O2 -> 2H2O}", "2H₂ + O₂ → 2H₂O"),
        (r"\ce{Ca(OH)2 + SO4^2- + NH4+ + Fe^{3+}}", "Ca(OH)₂ + SO₄²⁻ + NH₄⁺ + Fe³⁺"),
        (r"\ce{A ->[\Delta] B}", r"`\ce{A ->[\Delta] B}`"),
        (r"\unheard x", "unheard x"),
        (r"\unheard{x-1}", r"`\unheard{x-1}`"),
        (r"\frac{1}{", r"`\frac{1}{`"),
        (r"\def\a{\a\a}\a", r"`\def\a{\a\a}\a`"),
    ],
)
def test_a_formula_is_readable_and_keeps_its_meaning(latex, text):
    assert split(rf"So \({latex}\).") == [f"So {text}."]


@pytest.mark.parametrize(
    ("answer", "shown"),
    [
        (r"$x^2$, $y$, $f(x)$, $a + b = c$, $ \pi $ and $$z_1$$", "x², y, f(x), a + b = c, π and z₁"),
        ("Area:\n\\[\n\\pi r^2\n\\]\nDone.", "Area:\nπr²\nDone."),
        ("$$\n\\begin{aligned}\na &= b \\\\\n&= c\n\\end{aligned}\n$$", "a = b\n= c"),
        ("\\begin{align*}\na &= b \\\\\nc &= d\n\\end{align*}", "a = b\nc = d"),
        ("> \\[\n> x^2\n> \\]", "> x²"),
        ("| a | b |\n|-|-|\n| $|x|^2$ | $5 |", "- **a:** ∣x∣² · **b:** $5"),
        (r"It costs $5, so $2 \times 5$ is $10.", "It costs $5, so 2 × 5 is $10."),
        (r"$5\%$ of $\$20$, $12{,}5$, $1\,000$ and $\{1, 2\}$", "5% of $20, 12,5, 1 000 and {1, 2}"),
        ("面积是$r^2$。", "面积是r²。"),
    ],
)
def test_formulas_are_found_between_every_usual_pair_of_marks(answer, shown):
    assert split(answer) == [shown]


@pytest.mark.parametrize("final", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "From $5 to $10, or $5-$10, $5/$6, US$7 or 8$.",
        "$5 + $3 = $8, and 5 $ = 4 $ here.",
        "**$5** or **$6**, at $1.50/kg.",
        r"Pay $5 or \$6, and 10% of $7.",
        "Cheap ($), fair ($$), dear ($$$).",
        "Rated $$ or $$ at most.\nThe next is $$$ too.",
        "Set $HOME_DIR/$USER and $a_b=$(pwd), or ${A}/${B}.",
        r"See \[1\] and \[the notes\], in C:\Users\me.",
        r"Write `\(\frac{1}{2}\)` or ``$x^2$`` there.",
        "```latex\n\\[\nx^2\n\\]\n$y^2$\n```\nDone.",
        "https://a.example/?$top=1&$x^2$ works.",
    ],
)
def test_code_links_and_prices_are_untouched(text, final):
    assert split(text, final=final) == [text]


def test_half_a_formula_is_never_shown():
    answer = "First \\(\\frac{1}{2}\\), then $\\alpha^2$ and\n\\[\n\\sqrt{x}\n\\]\nfor $5 in all."
    for end in range(len(answer)):
        shown = "".join(split(answer[:end], final=False))
        assert not {"{", "^"} & set(shown) and "frac" not in shown
    assert split(answer, final=False) == ["First 1/2, then α² and\n√x\nfor $5 in all."]


PIECES = [
    r"\(",
    r"\)",
    r"\[",
    r"\]",
    "$",
    "$$",
    "$5 ",
    "x^2",
    r"\frac{a}{b}",
    r"\\",
    "`",
    "|",
    "```",
    "\n",
    "\n\n",
    " ",
]


@given(st.lists(st.sampled_from([*PIECES, "some words " * 4, "y" * 50]), min_size=10, max_size=35).map("".join))
def test_formulas_never_change_a_finished_message(text):
    finished = []
    for end in range(len(text) + 1):
        messages = split(text[:end], 80, final=False)
        assert messages[: len(finished)] == finished
        finished = max(finished, messages[:-1], key=len)
    assert split(text, 80)[: len(finished)] == finished


def test_the_library_is_not_loaded_for_an_answer_without_formulas():
    code = "import sys; from parlour.discord.markdown import split; split('$5 or $6'); print(*sys.modules)"
    assert "latex2mathml" not in subprocess.check_output([sys.executable, "-c", code], text=True)
