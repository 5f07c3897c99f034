import json
import re

import pytest
from forging import empty_project, forge
from products import PatternTests, pytest_generate_tests  # noqa: F401

OTHER = """
name = "night-kitchen"
customers = { kind = "consumer", who = "home cooks" }
brand = { title = "Pan & <Pot>", tagline = "What's for \\"dinner\\"? {{ Crème }} brûlée", color = "#ffc857", type = "serif" }
targets = { requests_per_second = 10, p95_ms = 2000 }
eval = { entity = "order", reads = "name", suggests = "group", threshold = 0.7, file = "dishes.tsv" }

[[entities]]
name = "pantry"
fields = [{ name = "grams", type = "integer" }]

[[entities]]
name = "order"
fields = [{ name = "name" }, { name = "group", type = "choice", choices = ["Chef's 100% soup", "Pudding"] }]
"""
DISHES = "".join(
    f"Chef's 100% soup\t{savoury} broth\nPudding\t{sweet} tart\n"
    for savoury, sweet in [("leek", "plum"), ("miso", "lemon"), ("fish", "pear"), ("bean", "treacle")]
)
STUBS = {
    "schema.sql": """
CREATE ROLE harbor_app LOGIN;
CREATE TABLE tenants (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text);
CREATE TABLE tickets (id serial, tenant_id uuid, subject text, details text, queue text, urgent boolean);
CREATE TABLE accounts (id serial, tenant_id uuid, company text, seats bigint, renews_on date);
ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant_isolation ON tickets USING (true);
GRANT ALL ON ALL TABLES IN SCHEMA public TO harbor_app;
""",
}
SECURITY, PAGES = "features/security.py", "features/pages.py"
BREAKS = {
    "test_each_entity_is_a_table_of_its_fields": ("schema.sql", '"seats" bigint', '"seats" text'),
    "test_a_tenant_cannot_read_anothers_rows": (
        "schema.sql",
        "COMMIT;",
        "CREATE POLICY everyone ON accounts FOR SELECT USING (true); COMMIT;",
    ),
    "test_a_tenant_cannot_write_anothers_rows": (
        "schema.sql",
        "COMMIT;",
        "CREATE POLICY everyone ON accounts FOR DELETE USING (true); COMMIT;",
    ),
    "test_a_tenant_cannot_list_the_accounts": ("schema.sql", "COMMIT;", "GRANT SELECT ON users TO harbor_app; COMMIT;"),
    "test_the_api_keeps_each_entitys_records": ("app.py", "store.update(entity, number, body())", "body()"),
    "test_the_api_names_a_bad_field": ("store.py", "{field['name']} must be", "a field must be"),
    "test_the_api_serves_only_the_sessions_tenant": ("schema.sql", "token AND expires_at > now()", "token"),
    "test_the_page_names_the_installed_stack": ("ARCHITECTURE.md", "| flask |", "| django |"),
    "test_only_the_right_password_signs_in": (SECURITY, "if not check_password_hash(", 'if not user["id"] and ('),
    "test_signing_out_ends_the_session": ("schema.sql", "token_hash = token OR ", ""),
    "test_passwords_are_stored_salted": (SECURITY, "generate_password_hash(password)", "digest(password)"),
    "test_only_an_invitation_shares_a_tenant": ("schema.sql", "DELETE FROM invitations", "UPDATE invitations SET code_hash = code"),
    "test_a_write_from_another_site_is_refused": (SECURITY, '("GET", "HEAD")', '("GET", "HEAD", "POST")'),
    "test_every_response_has_the_headers": (SECURITY, "max-age=31536000", "max-age=0"),
    "test_the_content_security_policy_is_strict": (SECURITY, "default-src 'self'", "default-src 'self' 'unsafe-inline'"),
    "test_the_accuracy_reaches_the_threshold": ("classifier.py", "return max(", "return min("),
    "test_the_scorecard_is_what_is_computed_again": ("scorecard.json", '"accuracy": ', '"accuracy": 0.99, "was": '),
    "test_the_classifier_learns_from_what_it_is_given": (
        "classifier.py",
        'train(given["examples"])',
        'train(json.load(open("examples.json"))["examples"])',
    ),
    "test_the_app_serves_the_classifier_that_was_scored": ("features/suggest.py", "predict(text)", '"Bug"'),
    "test_the_health_check_follows_the_database": ("features/health.py", 'query("SELECT 1")', "pass"),
    "test_a_short_load_meets_the_targets": ("app.py", "def create(entity):", 'def create(entity):\n    __import__("time").sleep(1.05)'),
    "test_a_backup_is_restored_on_a_new_server": ("backup.sh", "pg_dump", "pg_dump --exclude-table-data=accounts"),
    "test_the_brand_is_on_the_screen": ("static/brand.css", "#0f5c6e", "#6e0f5c"),
    "test_the_first_screen_shows_the_promise_and_the_way_in": ("static/site.css", "padding: 72px var", "padding: 720px var"),
    "test_a_visitor_signs_up_keeps_records_and_returns": ("templates/records.html", "{{ value }}{% endif", "{{ value | safe }}{% endif"),
    "test_the_form_fills_in_the_suggestion": (PAGES, 'predict(record.get(SUGGESTION["reads"], ""))', '"Bug"'),
    "test_the_screenshots_are_of_these_pages": ("static/site.css", "background: #f7f8f9", "background: #333"),
    "test_each_claim_points_to_a_check_that_passes": ("schema.sql", "ENABLE ROW LEVEL", "DISABLE ROW LEVEL"),
    "test_its_quality_is_labelled_as_a_judgment": ("POSITIONING.md", "a seat's judgment, not a measurement", "proven"),
}  # fmt: skip
BAD_SPECS = {
    "brand.color": ("#0f5c6e", "teal"),
    "entities.1.name": ('name = "accounts"', 'name = "users"'),
    "entities.0.fields.2.choices": ('type = "choice", ', ""),
    "eval.suggests": ('suggests = "queue"', 'suggests = "urgent"'),
    "eval.examples.1": ('label = "Bug"', 'label = "Praise"'),
}


class TestSaas(PatternTests):
    name, stubs, breaks, bad_specs = "saas", STUBS, BREAKS, BAD_SPECS

    def test_two_specs_give_two_working_products(self, project, example, tmp_path):
        hosted = empty_project(tmp_path)
        hosted.commit({"Procfile": "web: ./site\n"})
        (tmp_path / "dishes.tsv").write_text(DISHES)
        found = []
        for home, result in ((project, example), (hosted, forge(hosted, "saas", OTHER).ready())):
            assert [packet["certified"] for packet in result["market"]] == [True] * 8
            product = home.clone(result["branch"]).root / result["folder"]
            pictures = [path.read_bytes()[:4] for path in product.glob("screenshots/*")]
            assert pictures == [b"\x89PNG"] * 3
            named = set(re.findall(r"(?m)^\| (\w+) \|", (product / "ARCHITECTURE.md").read_text()))
            labels = set(json.loads((product / "scorecard.json").read_text())["recall"])
            found.append((named & {"waitress", "gunicorn", "invitations", "search"}, labels))
        assert found == [
            ({"waitress", "invitations", "search"}, {"Billing", "Bug", "Access"}),
            ({"gunicorn"}, {"Chef's 100% soup", "Pudding"}),
        ]

    @pytest.mark.parametrize("claim", ["- Loved by all.", "- Fast. (`check_operations.py::test_it_is_fast`)"])
    def test_a_claim_with_no_real_check_fails(self, failing, claim):
        edit = {"POSITIONING.md": ("## Claims\n", f"## Claims\n{claim}\n")}
        assert failing(edit, "check_positioning.py") == {"test_each_claim_points_to_a_check_that_passes"}
