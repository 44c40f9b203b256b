//! The frame around every page, and the parts that several pages share.

use std::sync::LazyLock;

use axum::http::{HeaderValue, header};
use axum::response::{Html, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use reticent_domain::ledger::{Resolution, Voice};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::links;
use crate::viewer::Viewer;

const STYLE: &str = include_str!("style.css");
pub const ROWS_PER_PAGE: u32 = 50;

/// Text that slipped through unescaped could still run nothing, load nothing and post nowhere.
static CONTENT_POLICY: LazyLock<HeaderValue> = LazyLock::new(|| {
    let style = BASE64_STANDARD.encode(Sha256::digest(STYLE));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{style}'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    );
    policy.parse().expect("base64 is fit for a header")
});

pub type HtmlPage = Html<String>;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Ledger,
    Runs,
    Spend,
    Queues,
    None,
}

const TABS: [(Tab, &str, &str); 5] = [
    (Tab::Overview, "/", "Overview"),
    (Tab::Ledger, "/ledger", "Ledger"),
    (Tab::Runs, "/runs", "Runs"),
    (Tab::Spend, "/spend", "Spend"),
    (Tab::Queues, "/queues", "Queues"),
];

pub async fn with_headers(mut response: Response) -> Response {
    response.headers_mut().extend([
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY.clone()),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::REFERRER_POLICY, HeaderValue::from_static("same-origin")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}

fn document(title: &str, body: Markup) -> HtmlPage {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Reticent" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    Html(page.into_string())
}

/// For someone who is not signed in.
pub fn bare(title: &str, body: Markup) -> HtmlPage {
    document(title, html! { main.narrow { p.brand { "Reticent" } section.card { (body) } } })
}

pub fn page(viewer: &Viewer, current: Tab, title: &str, body: Markup) -> HtmlPage {
    let is_shown =
        |(tab, ..): &&(Tab, _, _)| viewer.is_operator() || !matches!(tab, Tab::Spend | Tab::Queues);
    let frame = html! {
        header {
            a.brand href="/" { "Reticent" }
            nav aria-label="Sections" {
                @for (tab, address, name) in TABS.iter().filter(is_shown) {
                    a href=(address) aria-current=[(*tab == current).then_some("page")] { (name) }
                }
            }
            (form(viewer, "/auth/out", html! { span.muted { (viewer.name) } button { "Sign out" } }))
        }
        main { (body) }
    };
    document(title, frame)
}

pub fn form(viewer: &Viewer, action: &str, fields: Markup) -> Markup {
    html! {
        form method="post" action=(action) {
            input type="hidden" name="form_token" value=[&viewer.form_token];
            (fields)
        }
    }
}

/// A heading that ends in `#` stands over numbers.
pub fn table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Markup>,
    when_empty: &str,
) -> Markup {
    let rows = Vec::from_iter(rows);
    html! {
        @if rows.is_empty() {
            p.empty { (when_empty) }
        } @else {
            div.scroll tabindex="0" {
                table {
                    thead { tr { @for heading in headings { th.number[heading.ends_with('#')] scope="col" { (heading.trim_end_matches('#')) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}

pub fn card(title: &str, content: Markup) -> Markup {
    html! { section.card { h2 { (title) } (content) } }
}

pub fn glyph(voice: Voice) -> &'static str {
    ["✕", "○", "◐", "●"][voice as usize]
}

pub fn voice(voice: Voice) -> Markup {
    html! { span.badge.(voice.name()) { span aria-hidden="true" { (glyph(voice)) " " } (voice) } }
}

pub fn resolution(resolution: Option<Resolution>) -> Markup {
    let name = resolution.map_or("undecided", Resolution::name);
    html! { span.badge.(name) { (name) } }
}

/// Which page of a list is asked for, from 0.
#[derive(Clone, Copy, Deserialize)]
pub struct Paging {
    #[serde(default)]
    pub page: u16,
}

impl Paging {
    pub fn skip(self) -> u32 {
        u32::from(self.page) * ROWS_PER_PAGE
    }

    /// Cuts `rest`, which starts at this page, down to it, and gives the links to its neighbours.
    pub fn cut<T>(self, rest: &mut Vec<T>, path: &str, query: &[(&str, &str)]) -> Markup {
        let has_more = rest.len() > ROWS_PER_PAGE as usize;
        rest.truncate(ROWS_PER_PAGE as usize);
        let link =
            |page: u16| links::with_query(path, &[query, &[("page", &page.to_string())]].concat());
        html! {
            p.paging {
                @if let Some(page) = self.page.checked_sub(1) { a.button rel="prev" href=(link(page)) { "Previous" } }
                @if let Some(page) = self.page.checked_add(1).filter(|_| has_more) { a.button rel="next" href=(link(page)) { "Next" } }
            }
        }
    }
}
