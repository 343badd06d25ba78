//! Trees of `and` and `or`. There is no `not`: it is pushed into the leaves, so a leaf that is
//! unknown counts as false, and replacing a leaf by true can only let more rows through.

/// Always simplified: no node has one child, a child of its own kind, or a constant child.
#[derive(Clone, Debug, PartialEq)]
pub enum Logic<T> {
    All(Vec<Logic<T>>),
    Any(Vec<Logic<T>>),
    Leaf(T),
}

impl<T> Logic<T> {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::All(children) => kept.extend(children),
                part if part.is_false() => return part,
                part => kept.push(part),
            }
        }
        <[_; 1]>::try_from(kept).map_or_else(Self::All, |[only]| only)
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::Any(children) => kept.extend(children),
                part if part.is_true() => return part,
                part => kept.push(part),
            }
        }
        <[_; 1]>::try_from(kept).map_or_else(Self::Any, |[only]| only)
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Any(parts) if parts.is_empty())
    }

    pub fn holds(&self, leaf_holds: &impl Fn(&T) -> bool) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.holds(leaf_holds)),
            Self::Any(parts) => parts.iter().any(|part| part.holds(leaf_holds)),
            Self::Leaf(leaf) => leaf_holds(leaf),
        }
    }

    pub fn replace<'a, U>(&'a self, leaf_to: &impl Fn(&'a T) -> Logic<U>) -> Logic<U> {
        match self {
            Self::All(parts) => Logic::all(parts.iter().map(|part| part.replace(leaf_to))),
            Self::Any(parts) => Logic::any(parts.iter().map(|part| part.replace(leaf_to))),
            Self::Leaf(leaf) => leaf_to(leaf),
        }
    }

    pub fn fold<U>(
        &self,
        leaf: &impl Fn(&T) -> U,
        all: &impl Fn(Vec<U>) -> U,
        any: &impl Fn(Vec<U>) -> U,
    ) -> U {
        let children =
            |parts: &[Self]| parts.iter().map(|part| part.fold(leaf, all, any)).collect();
        match self {
            Self::All(parts) => all(children(parts)),
            Self::Any(parts) => any(children(parts)),
            Self::Leaf(value) => leaf(value),
        }
    }

    pub fn leaves(&self) -> impl Iterator<Item = &T> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            loop {
                match stack.pop()? {
                    Self::All(parts) | Self::Any(parts) => stack.extend(parts.iter().rev()),
                    Self::Leaf(leaf) => return Some(leaf),
                }
            }
        })
    }

    /// The parts that must all hold.
    pub fn conjuncts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }
}

impl<T> Default for Logic<T> {
    fn default() -> Self {
        Self::TRUE
    }
}
