from contextlib import suppress

import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege
from support import ENTITIES, as_owner, as_tenant, insertion, new_session, new_tenant

TYPES = {"integer": "bigint", "boolean": "boolean", "date": "date"}


def two_tenants(entity):
    tenants = new_tenant(), new_tenant()
    for tenant in tenants:
        assert as_tenant(tenant, *insertion(entity, tenant)) == 1
    return tenants


def test_each_entity_is_a_table_of_its_fields():
    listing = (
        "SELECT column_name, data_type FROM information_schema.columns"
        " WHERE table_name = %s AND table_schema = 'public'"
    )
    tenant = new_tenant()
    for entity in ENTITIES:
        columns = dict(as_owner(listing, [entity["name"]]))
        for field in entity["fields"]:
            assert columns.get(field["name"]) == TYPES.get(field["type"], "text")
            for choice in field.get("choices", []):
                assert as_owner(*insertion(entity, tenant, **{field["name"]: choice})) == 1
            for wrong in [None, "none of its choices"] if "choices" in field else [None]:
                with pytest.raises(psycopg.IntegrityError):
                    as_owner(*insertion(entity, tenant, **{field["name"]: wrong}))


def test_a_tenant_cannot_read_anothers_rows():
    for entity in ENTITIES:
        reading = f'SELECT tenant_id FROM "{entity["name"]}"'
        for tenant in two_tenants(entity):
            assert as_tenant(tenant, reading) == [(tenant,)]
        with suppress(psycopg.ProgrammingError, psycopg.DataError):
            assert as_tenant(None, reading) == []


def test_a_tenant_cannot_write_anothers_rows():
    for entity in ENTITIES:
        (mine, theirs), table = two_tenants(entity), f'"{entity["name"]}"'
        refused = insertion(entity, theirs), (f"UPDATE {table} SET tenant_id = %s", [theirs]), (f"TRUNCATE {table}",)
        for statement in refused:
            with pytest.raises(InsufficientPrivilege):
                as_tenant(mine, *statement)
        # With no WHERE, the policy for reading does not apply, so these try the policies for writing alone.
        assert as_tenant(mine, f"UPDATE {table} SET tenant_id = %s", [mine]) == 1
        assert as_tenant(mine, f"DELETE FROM {table}") == 1
        assert as_owner(f"SELECT count(*) FROM {table} WHERE tenant_id = %s", [theirs]) == [(1,)]


def test_a_tenant_cannot_list_the_accounts():
    new_session()
    for table in ("tenants", "users", "sessions"):
        with pytest.raises(InsufficientPrivilege):
            as_tenant(new_tenant(), f"SELECT 1 FROM {table}")
