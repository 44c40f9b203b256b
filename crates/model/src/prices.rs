//! What a call cost.

use std::collections::BTreeMap;

use reticent_domain::settings::ModelName;
use reticent_domain::usage::{Price, Tokens, Usage};

pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// The built-in table, with the operator's prices laid over it.
    pub fn new(overrides: &BTreeMap<String, Price>) -> Self {
        let mut table: BTreeMap<String, Price> =
            toml::from_str(include_str!("../prices.toml")).expect("the built-in table is valid");
        table.extend(overrides.clone());
        Self(table)
    }

    pub fn usage(&self, model: &ModelName, tokens: Option<Tokens>) -> Usage {
        let cost_usd =
            self.0.get(&model.to_string()).zip(tokens).map(|(price, tokens)| price.of(tokens));
        Usage { calls: 1, tokens: tokens.unwrap_or_default(), cost_usd }
    }
}
