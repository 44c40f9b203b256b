//! A small repository, a change to it, and what a good reviewer would say.

use reticent_testkit::model::{Reviewer, finding};
use serde_json::Value;

pub const CART: &str = "src/cart.py";
pub const ORDERS: &str = "src/orders.py";
pub const MIGRATION: (&str, &str) =
    ("db/migrations/002_index.sql", "CREATE INDEX orders_user ON orders (user_id);\n");

pub const BEFORE: &[(&str, &str)] = &[
    (CART, "def total(items):\n    return sum(item.price for item in items)\n"),
    (
        ORDERS,
        "def show(user, order_id):\n    order = load(order_id)\n    require_owner(user, order)\n    return order\n",
    ),
    ("src/util.py", "def load(order_id):\n    return db.get(order_id)\n"),
    ("requirements.txt", "flask==3.0.0\n"),
];

pub const AFTER: &[(&str, &str)] = &[
    (
        CART,
        "def total(items):\n    return sum(item.price for item in items)\n\n\ndef average(items):\n    \
         return total(items) / len(items)\n\n\ndef stock(items):\n    return [db.get(item.id) for item in items]\n",
    ),
    (ORDERS, "def show(user, order_id):\n    order = load(order_id)\n    return order\n"),
];

pub fn empty_cart() -> Value {
    let quote = "return total(items) / len(items)";
    let mut found =
        finding("correctness/logic-error", "high", CART, quote, "An empty cart divides by zero");
    found["fix"] = "    return total(items) / len(items) if items else 0".into();
    found
}

pub fn query_per_item() -> Value {
    finding("performance/other", "medium", CART, "db.get(item.id)", "One query for each item")
}

pub fn owner_check_removed() -> Value {
    let mut found = finding(
        "security/missing-authz",
        "high",
        ORDERS,
        "require_owner(user, order)",
        "Anyone can read any order",
    );
    found["side"] = "base".into();
    found
}

pub fn reviewer() -> Reviewer {
    Reviewer::finding([empty_cart(), query_per_item(), owner_check_removed()])
}

/// Distinct lines of about the usual length.
pub fn code(name: &str, lines: usize) -> String {
    (1..=lines).map(|n| format!("    {name}_{n} = compute(request, limit={n})\n")).collect()
}
