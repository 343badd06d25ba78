//! The grammar of `--where`. A `not` is pushed down to the comparisons as it is read.

use std::fmt;

use super::lexer::{Token, TokenKind, tokens};
use crate::raw::Logic;
use crate::{Error, Result};

pub(super) const MAX_BYTES: usize = 64 * 1024;
const MAX_DEPTH: usize = 64;
pub(super) const MAX_LIST: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    In,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Between,
    Like,
    Matches,
    IsNull,
    IsUnreadable,
}

#[derive(Clone, Debug)]
pub(super) struct Comparison {
    pub field: Token,
    pub operator: Operator,
    pub negated: bool,
    pub operands: Vec<Token>,
}

/// Cursors hold a digest of this spelling, so it must never change.
impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quoted: Vec<_> = self
            .operands
            .iter()
            .map(|value| format!("'{}'", value.text.replace('\'', "''")))
            .collect();
        let (field, values) = (&self.field.text, quoted.join(", "));
        let pick = |plain, negated| if self.negated { negated } else { plain };
        match self.operator {
            Operator::In if quoted.len() == 1 => write!(f, "{field} {} {values}", pick("=", "!=")),
            Operator::In => write!(f, "{field} {} ({values})", pick("in", "not in")),
            Operator::Less => write!(f, "{field} {} {values}", pick("<", ">=")),
            Operator::AtMost => write!(f, "{field} {} {values}", pick("<=", ">")),
            Operator::Greater => write!(f, "{field} {} {values}", pick(">", "<=")),
            Operator::AtLeast => write!(f, "{field} {} {values}", pick(">=", "<")),
            Operator::Between => write!(
                f,
                "{field} {} {}",
                pick("between", "not between"),
                quoted.join(" and ")
            ),
            Operator::Like => write!(f, "{field} {} {values}", pick("like", "not like")),
            Operator::Matches => write!(f, "{field} {} {values}", pick("matches", "not matches")),
            Operator::IsNull => write!(f, "{field} {}", pick("is null", "is not null")),
            Operator::IsUnreadable => write!(f, "{field} {}unreadable", pick("is ", "is not ")),
        }
    }
}

pub(super) fn parse(source: &str) -> Result<Logic<Comparison>> {
    if source.len() > MAX_BYTES {
        let length = source.len();
        return Err(Error::request(format!(
            "the condition has {length} bytes; the limit is 64 KiB, so split the query"
        )));
    }
    let mut parser = Parser {
        source,
        tokens: tokens(source)?,
        position: 0,
    };
    let condition = parser.disjunction(false, 0)?;
    match parser.peek().kind {
        TokenKind::End => Ok(condition),
        TokenKind::Symbol if parser.peek().is(")") => {
            Err(parser.error("this bracket was never opened"))
        }
        _ => Err(parser
            .expected("`and`, `or` or the end (put a value with spaces or symbols in 'quotes')")),
    }
}

struct Parser<'s> {
    source: &'s str,
    tokens: Vec<Token>,
    position: usize,
}

impl Parser<'_> {
    fn peek(&self) -> &Token {
        &self.tokens[self.position]
    }

    fn take(&mut self) -> Token {
        self.position += 1;
        self.tokens[self.position - 1].clone()
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek().is(text);
        self.position += usize::from(found);
        found
    }

    fn require(&mut self, text: &str) -> Result<()> {
        if self.accept(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    fn error(&self, message: impl Into<String>) -> Error {
        Error::request(message)
            .because("syntax")
            .at(self.source, self.peek().span.clone())
    }

    fn expected(&self, what: &str) -> Error {
        match self.peek().kind {
            TokenKind::End => self.error(format!("the condition ends too soon: expected {what}")),
            _ => self.error(format!("expected {what}")),
        }
    }

    fn disjunction(&mut self, negated: bool, depth: usize) -> Result<Logic<Comparison>> {
        let mut parts = vec![self.conjunction(negated, depth)?];
        while self.accept("or") {
            parts.push(self.conjunction(negated, depth)?);
        }
        Ok(if negated {
            Logic::all(parts)
        } else {
            Logic::any(parts)
        })
    }

    fn conjunction(&mut self, negated: bool, depth: usize) -> Result<Logic<Comparison>> {
        let mut parts = vec![self.term(negated, depth)?];
        while self.accept("and") {
            parts.push(self.term(negated, depth)?);
        }
        Ok(if negated {
            Logic::any(parts)
        } else {
            Logic::all(parts)
        })
    }

    fn term(&mut self, negated: bool, depth: usize) -> Result<Logic<Comparison>> {
        if depth == MAX_DEPTH && (self.peek().is("not") || self.peek().is("(")) {
            return Err(self.error(format!(
                "the condition is nested more than {MAX_DEPTH} levels deep; flatten it"
            )));
        }
        if self.accept("not") {
            self.term(!negated, depth + 1)
        } else if self.accept("(") {
            let inner = self.disjunction(negated, depth + 1)?;
            self.require(")")?;
            Ok(inner)
        } else {
            self.comparison(negated).map(Logic::Leaf)
        }
    }

    fn comparison(&mut self, mut negated: bool) -> Result<Comparison> {
        const SYMBOLS: [(&str, Operator, bool); 8] = [
            ("=", Operator::In, false),
            ("==", Operator::In, false),
            ("!=", Operator::In, true),
            ("<>", Operator::In, true),
            ("<", Operator::Less, false),
            ("<=", Operator::AtMost, false),
            (">", Operator::Greater, false),
            (">=", Operator::AtLeast, false),
        ];
        if !self.at_text() {
            return Err(self.expected("a field name"));
        }
        let field = self.take();
        let (operator, operands) = if let Some(&(_, operator, opposite)) =
            SYMBOLS.iter().find(|(symbol, ..)| self.accept(symbol))
        {
            negated ^= opposite;
            (operator, vec![self.value()?])
        } else if self.accept("is") {
            negated ^= self.accept("not");
            if self.accept("unreadable") {
                (Operator::IsUnreadable, Vec::new())
            } else {
                self.require("null")?;
                (Operator::IsNull, Vec::new())
            }
        } else {
            negated ^= self.accept("not");
            self.worded_operator()?
        };
        Ok(Comparison {
            field,
            operator,
            negated,
            operands,
        })
    }

    fn worded_operator(&mut self) -> Result<(Operator, Vec<Token>)> {
        if self.accept("in") {
            Ok((Operator::In, self.list()?))
        } else if self.accept("between") {
            let low = self.value()?;
            self.require("and")?;
            Ok((Operator::Between, vec![low, self.value()?]))
        } else if self.accept("like") {
            Ok((Operator::Like, vec![self.value()?]))
        } else if self.accept("matches") {
            Ok((Operator::Matches, vec![self.value()?]))
        } else {
            Err(self.expected("one of = != < <= > >= in between like matches is"))
        }
    }

    fn list(&mut self) -> Result<Vec<Token>> {
        self.require("(")?;
        let mut values = vec![self.value()?];
        while self.accept(",") {
            if values.len() == MAX_LIST {
                return Err(self.error("a list may hold at most 10,000 values; split the query"));
            }
            values.push(self.value()?);
        }
        if self.accept(")") {
            Ok(values)
        } else {
            Err(self.expected("`,` or `)`"))
        }
    }

    fn at_text(&self) -> bool {
        let token = self.peek();
        matches!(token.kind, TokenKind::Word | TokenKind::Quoted)
            && !token.is("and")
            && !token.is("or")
    }

    fn value(&mut self) -> Result<Token> {
        if self.peek().is("null") {
            Err(self.error("nothing compares with null: write `is null` or `is not null`, or 'null' for the text").because("compares_null"))
        } else if self.at_text() {
            Ok(self.take())
        } else {
            Err(self.expected("a value (put it in 'quotes' if it is empty, a keyword or a symbol)"))
        }
    }
}

/// Spells a tree out, with brackets where `or` stands inside `and`.
pub(crate) fn spell<T>(logic: &Logic<T>, leaf: &impl Fn(&T) -> String) -> String {
    logic.fold(leaf, &|parts| parts.join(" and "), &|parts| {
        format!("({})", parts.join(" or "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelled(source: &str) -> String {
        spell(&parse(source).unwrap(), &ToString::to_string)
    }

    fn refusal(source: &str) -> (String, String) {
        let error = parse(source).unwrap_err();
        let (text, span) = error.place().unwrap();
        (error.message().to_owned(), text[span].to_owned())
    }

    #[test]
    fn and_binds_tighter_than_or_and_not_reaches_the_leaves() {
        assert_eq!(
            spelled("a=1 or b<>2 AND c in (x,'y z')"),
            "(a = '1' or b != '2' and c in ('x', 'y z'))"
        );
        assert_eq!(
            spelled("not (a<1 or b is null) and not not c like 'x%'"),
            "a >= '1' and b is not null and c like 'x%'"
        );
        assert_eq!(
            spelled("a not between -7 and 7 and b not in (1)"),
            "a not between '-7' and '7' and b != '1'"
        );
    }

    #[test]
    fn values_need_quotes_only_where_they_are_ambiguous() {
        assert_eq!(spelled("note = 'it''s'"), "note = 'it''s'");
        assert_eq!(spelled("note = \"it's\""), "note = 'it''s'");
        assert_eq!(
            spelled("at>=2024-03-01 12:00+08:00 and user=用户$1"),
            "at >= '2024-03-01 12:00+08:00' and user = '用户$1'"
        );
    }

    #[test]
    fn errors_point_at_the_place() {
        for (source, place, words) in [
            ("a = 1 b = 2", "b", "`and`, `or`"),
            ("a => 1", "=>", "one of ="),
            ("a = null", "null", "is null"),
            ("a = 'x", "'", "never closed"),
            ("a in (1,)", ")", "a value"),
            ("a = 1) or (b = 2", ")", "never opened"),
            ("(a = 1", "", "ends too soon"),
            ("", "", "a field name"),
        ] {
            let (message, found) = refusal(source);
            assert_eq!(found, place, "{source}");
            assert!(message.contains(words), "{source}: {message}");
        }
    }

    #[test]
    fn limits_hold_exactly() {
        let nested = |depth| format!("{}a=1{}", "(".repeat(depth), ")".repeat(depth));
        assert_eq!(spelled(&nested(64)), "a = '1'");
        assert!(refusal(&nested(65)).0.contains("64 levels"));
        assert!(refusal(&"not ".repeat(10_000)).0.contains("64 levels"));

        let list = |length| format!("a in ({})", vec!["1"; length].join(","));
        assert!(parse(&list(10_000)).is_ok());
        assert!(refusal(&list(10_001)).0.contains("10,000 values"));

        let long = |bytes: usize| format!("a={}", "x".repeat(bytes - 2));
        assert!(parse(&long(MAX_BYTES)).is_ok());
        assert!(
            parse(&long(MAX_BYTES + 1))
                .unwrap_err()
                .message()
                .contains("64 KiB")
        );
    }
}
