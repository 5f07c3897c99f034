"""Rust, with `cargo test`."""
