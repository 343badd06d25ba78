//! Serializes filters.

use bytes::Bytes;
use prost::Message;

use super::messages::NamedBytes;
use super::messages::filter::{
    ColumnPagination, ColumnRange, ColumnValueFilter, Comparison, FilterList, Number,
    RegexComparator, RowRange, RowRanges, Timestamps, Wrapper,
};
use crate::protocol::stock::{Operator, PACKAGE, Stock, Test};

const AND: i32 = 1;
const OR: i32 = 2;

pub(super) fn encode(filter: Stock) -> NamedBytes {
    let list = |operator, members: Vec<Stock>| {
        let filters = members.into_iter().map(encode).collect();
        named("FilterList", FilterList { operator, filters })
    };
    match filter {
        Stock::All(members) => list(AND, members),
        Stock::Any(members) => list(OR, members),
        Stock::FirstKeyOnly => named("FirstKeyOnlyFilter", ()),
        Stock::KeyOnly { gives_length } => {
            let value = gives_length.into();
            named("KeyOnlyFilter", Number { value })
        }
        Stock::Page(rows) => named("PageFilter", Number { value: rows.into() }),
        Stock::Skip(inner) => named("SkipFilter", wrap(&encode(*inner))),
        Stock::Compare(class, test) => named(class, wrap(&comparison(test))),
        Stock::Column {
            family,
            qualifier,
            test,
            is_required,
        } => {
            let test = comparison(test);
            let arguments = ColumnValueFilter {
                family: Bytes::copy_from_slice(family),
                qualifier: Bytes::copy_from_slice(qualifier),
                operator: test.operator,
                comparator: test.comparator,
                filter_if_missing: is_required,
                latest_version_only: true,
            };
            named("SingleColumnValueFilter", arguments)
        }
        Stock::QualifierRange {
            min,
            max,
            includes_max,
        } => {
            let range = ColumnRange {
                min: min.map(Bytes::copy_from_slice),
                min_inclusive: min.is_some(),
                max: max.map(Bytes::copy_from_slice),
                max_inclusive: includes_max,
            };
            named("ColumnRangeFilter", range)
        }
        Stock::SkipColumns(columns) => {
            // The server adds the two.
            let offset = columns as i32;
            let limit = i32::MAX - offset;
            named("ColumnPaginationFilter", ColumnPagination { limit, offset })
        }
        Stock::Timestamps(timestamps) => {
            let (timestamps, seeks) = (timestamps.to_vec(), true);
            named("TimestampsFilter", Timestamps { timestamps, seeks })
        }
        Stock::KeyRanges(ranges) => {
            let range = |(start, stop)| RowRange {
                start,
                start_inclusive: true,
                stop,
            };
            let ranges = ranges.into_iter().map(range).collect();
            named("MultiRowRangeFilter", RowRanges { ranges })
        }
        Stock::Custom { class, bytes } => NamedBytes::new(class.to_owned(), bytes.to_vec()),
    }
}

pub(super) fn comparison(test: Test) -> Comparison {
    const DOTALL: i32 = 32;
    let (operator, comparator) = match test {
        Test::Bytes(operator, operand) => {
            let operand = wrap(&Wrapper {
                inner: operand.to_vec(),
            });
            (operator, named("BinaryComparator", operand))
        }
        Test::Regex(pattern) => {
            let arguments = RegexComparator {
                pattern: pattern.into(),
                flags: DOTALL,
                charset: "ISO-8859-1".into(),
            };
            (Operator::Equal, named("RegexStringComparator", arguments))
        }
    };
    Comparison {
        operator: operator as i32,
        comparator,
    }
}

fn named(class: &str, arguments: impl Message) -> NamedBytes {
    NamedBytes::new(format!("{PACKAGE}.{class}"), arguments.encode_to_vec())
}

fn wrap(message: &impl Message) -> Wrapper {
    let inner = message.encode_to_vec();
    Wrapper { inner }
}
