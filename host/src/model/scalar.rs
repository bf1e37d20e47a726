//! Strings, integers and lists that check their rule when parsed and state it in their schema.

use std::{borrow::Cow, fmt, ops::Deref};

use poem_openapi::{registry::MetaSchema, types::Type};
use serde::{Deserialize, Deserializer, Serialize, de};

/// Makes a serde type usable in handler types, under the given inline schema.
macro_rules! schema {
    ([$($generics:tt)*] $type:ty, $schema:expr) => {
        const _: () = {
            use poem_openapi::{registry::MetaSchemaRef, types};

            impl<$($generics)*> types::Type for $type {
                const IS_REQUIRED: bool = true;
                type RawValueType = Self;
                type RawElementValueType = Self;

                fn name() -> std::borrow::Cow<'static, str> {
                    $crate::model::scalar::name_of::<Self>()
                }

                fn schema_ref() -> MetaSchemaRef {
                    MetaSchemaRef::Inline(Box::new($schema))
                }

                fn as_raw_value(&self) -> Option<&Self> {
                    Some(self)
                }

                fn raw_element_iter<'a>(&'a self) -> Box<dyn Iterator<Item = &'a Self> + 'a> {
                    Box::new(std::iter::once(self))
                }
            }

            impl<$($generics)*> types::ParseFromJSON for $type {
                fn parse_from_json(value: Option<serde_json::Value>) -> types::ParseResult<Self> {
                    serde_json::from_value(value.unwrap_or_default()).map_err(types::ParseError::custom)
                }
            }

            impl<$($generics)*> types::ToJSON for $type {
                fn to_json(&self) -> Option<serde_json::Value> {
                    serde_json::to_value(self).ok()
                }
            }
        };
    };
}

/// Declares a string of safe characters with a length in characters and, optionally, a shape.
macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident, $min:literal..=$max:literal
        $(, $pattern:literal, $rule:literal, $matches:expr)?) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "smol_str::SmolStr")]
        pub struct $name(smol_str::SmolStr);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<smol_str::SmolStr> for $name {
            type Error = String;

            fn try_from(text: smol_str::SmolStr) -> Result<Self, String> {
                if let Some(rule) = $crate::model::text::objection(&text) {
                    return Err(rule);
                }
                let length = text.chars().count();
                if !($min..=$max).contains(&length) {
                    return Err(format!("must be {} to {} characters long, not {length}", $min, $max));
                }
                $(if !$matches(text.as_str()) {
                    return Err($rule.into());
                })?
                Ok(Self(text))
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                smol_str::SmolStr::new(text).try_into()
            }
        }

        impl From<$name> for smol_str::SmolStr {
            fn from(text: $name) -> Self {
                text.0
            }
        }

        impl std::borrow::Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(&self.0)
            }
        }

        $crate::model::scalar::schema!([] $name, poem_openapi::registry::MetaSchema {
            min_length: Some($min),
            max_length: Some($max),
            $(pattern: Some($pattern.into()),)?
            ..poem_openapi::registry::MetaSchema::new("string")
        });
    };
}

/// Declares an enum that is written as one of a few words.
macro_rules! word_type {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(try_from = "smol_str::SmolStr", into = "&'static str")]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }

        impl From<$name> for &'static str {
            fn from(word: $name) -> Self {
                word.as_str()
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> Result<Self, String> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => Err(format!("must be one of {}", [$($word),*].join(", "))),
                }
            }
        }

        impl TryFrom<smol_str::SmolStr> for $name {
            type Error = String;

            fn try_from(word: smol_str::SmolStr) -> Result<Self, String> {
                word.parse()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                formatter.pad(self.as_str())
            }
        }

        $crate::model::scalar::schema!([] $name, poem_openapi::registry::MetaSchema {
            enum_items: vec![$($word.into()),*],
            ..poem_openapi::registry::MetaSchema::new("string")
        });
    };
}

pub(crate) use {schema, text_type, word_type};

pub(crate) fn name_of<T>() -> Cow<'static, str> {
    let path = std::any::type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or_default().into()
}

/// Lowercase letters and digits, with `punctuation` allowed after the first character.
pub(super) fn is_slug(text: &str, punctuation: &[u8]) -> bool {
    text.bytes().enumerate().all(|(index, byte)| {
        byte.is_ascii_lowercase()
            || byte.is_ascii_digit()
            || (index > 0 && punctuation.contains(&byte))
    })
}

/// The largest integer that every JSON reader holds exactly: a double has 53 bits of precision.
pub(crate) const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// JSON Schema counts `5.0` as an integer, and clients that keep all numbers as doubles send it.
pub(crate) fn exact_integer(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER as f64).then_some(number as i64)
}

/// An integer from `MIN` to `MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Integer<const MIN: u64, const MAX: u64>(pub u64);

impl<'de, const MIN: u64, const MAX: u64> Deserialize<'de> for Integer<MIN, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Given(number) = Given::deserialize(deserializer)?;
        Self::check(number).map_err(de::Error::custom)
    }
}

/// A value that is present, and its number if it is one. A missing field stays serde's error,
/// which is the only one that knows the field's name.
#[derive(Deserialize)]
struct Given(#[serde(deserialize_with = "number_or_none")] Option<u64>);

fn number_or_none<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Ok(deserializer.deserialize_u64(IntegerVisitor).ok())
}

struct IntegerVisitor;

impl de::Visitor<'_> for IntegerVisitor {
    type Value = u64;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an integer that is not negative")
    }

    fn visit_u64<E>(self, number: u64) -> Result<u64, E> {
        Ok(number)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<u64, E> {
        number.try_into().map_err(E::custom)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<u64, E> {
        let invalid = || E::invalid_value(de::Unexpected::Float(number), &self);
        Self.visit_i64(exact_integer(number).ok_or_else(invalid)?)
    }
}

impl<const MIN: u64, const MAX: u64> Integer<MIN, MAX> {
    fn check(number: Option<u64>) -> Result<Self, String> {
        let number = number.filter(|number| (MIN..=MAX).contains(number));
        number.map(Self).ok_or_else(|| format!("must be an integer from {MIN} to {MAX}"))
    }
}

impl<const MIN: u64, const MAX: u64> std::str::FromStr for Integer<MIN, MAX> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::check(text.parse().ok())
    }
}

impl<const MIN: u64, const MAX: u64> fmt::Display for Integer<MIN, MAX> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

schema!([const MIN: u64, const MAX: u64] Integer<MIN, MAX>, MetaSchema {
    minimum: Some(MIN as f64),
    maximum: Some(MAX as f64),
    ..MetaSchema::new("integer")
});

/// At most `MAX` items.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct List<T, const MAX: usize, const DISTINCT: bool = false>(Vec<T>);

/// At most `MAX` items, no two alike.
pub type Set<T, const MAX: usize> = List<T, MAX, true>;

impl<'de, T, const MAX: usize, const DISTINCT: bool> Deserialize<'de> for List<T, MAX, DISTINCT>
where
    T: Deserialize<'de> + PartialEq,
{
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = Vec::<T>::deserialize(deserializer)?;
        if items.len() > MAX {
            return Err(de::Error::custom(format!("must have at most {MAX} items")));
        }
        if DISTINCT && items.iter().enumerate().any(|(index, item)| items[..index].contains(item)) {
            return Err(de::Error::custom("must not repeat an item"));
        }
        Ok(Self(items))
    }
}

impl<T, const MAX: usize, const DISTINCT: bool> Deref for List<T, MAX, DISTINCT> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

schema!(
    [T: Type + Serialize + de::DeserializeOwned + PartialEq, const MAX: usize, const DISTINCT: bool]
    List<T, MAX, DISTINCT>,
    MetaSchema {
        items: Some(Box::new(T::schema_ref())),
        max_items: Some(MAX),
        unique_items: DISTINCT.then_some(true),
        ..MetaSchema::new("array")
    }
);
