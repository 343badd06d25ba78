//! A line of text being typed.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub struct Editor {
    pub text: String,
    /// A byte position in `text`, between two characters.
    pub cursor: usize,
}

impl Editor {
    pub fn new(text: String) -> Self {
        Self {
            cursor: text.len(),
            text,
        }
    }

    /// Takes the arrows and the shell's usual keys.
    pub fn press(&mut self, key: KeyEvent) {
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.chars().next_back().map_or(0, char::len_utf8);
        let right = self.cursor + after.chars().next().map_or(0, char::len_utf8);
        let word = before
            .trim_end()
            .trim_end_matches(|c: char| !c.is_whitespace())
            .len();
        match (key.code, key.modifiers == KeyModifiers::CONTROL) {
            (KeyCode::Left, _) => self.cursor = left,
            (KeyCode::Right, _) => self.cursor = right,
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => self.cursor = 0,
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => self.cursor = self.text.len(),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => self.cut(left, self.cursor),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => self.cut(self.cursor, right),
            (KeyCode::Char('w'), true) => self.cut(word, self.cursor),
            (KeyCode::Char('u'), true) => self.cut(0, self.cursor),
            (KeyCode::Char('k'), true) => self.cut(self.cursor, self.text.len()),
            (KeyCode::Char(c), false) => {
                self.text.insert(self.cursor, c);
                self.cursor += c.len_utf8();
            }
            _ => {}
        }
    }

    fn cut(&mut self, from: usize, to: usize) {
        self.text.replace_range(from..to, "");
        self.cursor = from;
    }
}
