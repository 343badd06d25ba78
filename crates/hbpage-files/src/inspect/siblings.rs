//! Recognizing a table as one of a set, by the names of the others.

use std::sync::LazyLock;

use hbpage_engine::StoredTable;
use hbpage_model::Layout;
use hbpage_model::layout::NameTemplate;
use regex::Regex;

use super::Draft;

/// The directives of each length of period. Whatever divides their digits in a name is kept.
const PERIODS: [&[&str]; 6] = [
    &["%Y"],
    &["%Y", "%m"],
    &["%Y", "%m", "%d"],
    &["%Y", "%m", "%d", "%H"],
    &["%y", "%m"],
    &["%y", "%m", "%d"],
];

impl Draft {
    /// Offers a template in a comment, if other tables of the store are named alike.
    #[doc(hidden)]
    pub async fn offer_set(mut self, table: &StoredTable) -> Self {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(\d{4}[_.wW-]\d\d(?:[_.-]\d\d){0,2}|\d+)(?:\D|$)")
                .expect("the pattern is valid")
        });
        let name = table.layout.table();
        let mut offers = Vec::new();
        for number in NUMBER.captures_iter(name).filter_map(|it| it.get(1)) {
            let (before, after) = (&name[..number.start()], &name[number.end()..]);
            // A snapshot of one table knows no others.
            let names = table.backend.table_names(before).await.unwrap_or_default();
            let parts =
                (names.iter()).filter_map(|it| it.strip_prefix(before)?.strip_suffix(after));
            let (own, parts) = (number.as_str(), Vec::from_iter(parts));
            let offer = by_time(&self.layout, own, &parts).or_else(|| by_shard(own, &parts));
            offers.extend(
                offer.map(|(count, part, field)| (count, [before, &part, after].concat(), field)),
            );
        }
        if let Some((count @ 2.., template, field)) = offers.into_iter().max() {
            self.note(&format!(r#"{count} tables are named alike. To read them as one, write table = "{template}"{field}."#));
        }
        self
    }
}

/// How many tables fit, the placeholder, and what it needs under `[fields]`.
type Offer = (usize, String, String);

fn by_time(layout: &Layout, own: &str, parts: &[&str]) -> Option<Offer> {
    let divider = own
        .matches(['_', '.', '-', 'w', 'W'])
        .next()
        .unwrap_or_default();
    let time = layout.time_field().map(|it| it.name());
    let periods = match divider {
        "w" | "W" => &[&["%G", "%V"][..]][..],
        _ => &PERIODS,
    };
    let offers = periods.iter().filter_map(|directives| {
        let is_recent = |part: &str| match directives[0] {
            "%y" => part.starts_with(['1', '2', '3']),
            _ => part.starts_with("20"),
        };
        let placeholder = format!("{{{}:{}}}", time.unwrap_or("at"), directives.join(divider));
        let template = NameTemplate::parse(&format!("t{placeholder}")).ok()??;
        let fits = |part: &str| is_recent(part) && template.part_of(&format!("t{part}")).is_some();
        let field = if time.is_some() {
            ""
        } else {
            ", where `at` is the time that picks a row's table"
        };
        fits(own).then(|| {
            (
                parts.iter().filter(|it| fits(it)).count(),
                placeholder,
                field.into(),
            )
        })
    });
    // Of equals, the first is the likeliest.
    offers.rev().max_by_key(|(count, ..)| *count)
}

fn by_shard(own: &str, parts: &[&str]) -> Option<Offer> {
    let numbers = Vec::from_iter(parts.iter().filter_map(|it| it.parse::<u16>().ok()));
    let buckets = usize::from(*numbers.iter().max()?) + 1;
    let is_padded = parts.iter().any(|it| it.len() > 1 && it.starts_with('0'));
    let width = if is_padded {
        format!(", width = {}", own.len())
    } else {
        String::new()
    };
    let field = format!(
        ", and add shard = {{ buckets = {buckets}{width} }}, with its `hash` if you know it"
    );
    (buckets <= 4 * numbers.len()).then(|| (numbers.len(), "{shard}".into(), field))
}
