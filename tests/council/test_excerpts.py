"""What a seat is shown of a long file."""

from telos.council.excerpts import in_brief


def test_each_method_that_a_task_names_with_its_class_is_shown():
    body = "        total += 1\n" * 200
    text = "class Cart:\n" + "".join(f"    def {name}(self, total):\n{body}" for name in ("add", "drop", "pay", "ship"))
    shown = in_brief("cart.py", text, "Change Cart.add and Cart.pay.")
    assert "def add(" in shown and "def pay(" in shown
    assert "def drop(" not in shown
