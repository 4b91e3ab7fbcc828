//! Serde for Arrow's types and values, by `#[serde(with = "portable")]`, so that the parts of a plan
//! can be sent to another process of the same version. Nothing is stored in this form.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::common::config::TableParquetOptions;
use datafusion_proto_common::protobuf_common as protobuf;
use prost::Message;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// A type that Serde does not know, with a form that it does.
pub trait Portable: Sized {
    /// What is serialized in its place.
    type Form: Serialize + DeserializeOwned;

    /// Its form.
    fn to_form(&self) -> Result<Self::Form>;

    /// The reverse.
    fn from_form(form: Self::Form) -> Result<Self>;
}

/// For Serde.
pub fn serialize<T: Portable, S: Serializer>(value: &T, serializer: S) -> Result<S::Ok, S::Error> {
    value.to_form().map_err(serde::ser::Error::custom)?.serialize(serializer)
}

/// For Serde.
pub fn deserialize<'de, T: Portable, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
    T::from_form(T::Form::deserialize(from)?).map_err(serde::de::Error::custom)
}

impl Portable for Box<[u8]> {
    type Form = String;

    fn to_form(&self) -> Result<String> {
        Ok(BASE64_STANDARD.encode(self))
    }

    fn from_form(form: String) -> Result<Self> {
        Ok(BASE64_STANDARD.decode(form).map_err(Error::corrupt)?.into())
    }
}

macro_rules! through_protobuf {
    ($($own:ty => $message:ty),*) => {$(
        impl Portable for $own {
            type Form = String;

            fn to_form(&self) -> Result<String> {
                let message = <$message>::try_from(self).map_err(Error::unsupported)?;
                message.encode_to_vec().into_boxed_slice().to_form()
            }

            fn from_form(form: String) -> Result<Self> {
                let message = <$message>::decode(&*Box::<[u8]>::from_form(form)?);
                Self::try_from(&message.map_err(Error::corrupt)?).map_err(Error::corrupt)
            }
        }
    )*};
}

through_protobuf!(
    DataType => protobuf::ArrowType,
    Field => protobuf::Field,
    ScalarValue => protobuf::ScalarValue,
    Schema => protobuf::Schema,
    TableParquetOptions => protobuf::TableParquetOptions
);

impl Portable for SortOptions {
    type Form = (bool, bool);

    fn to_form(&self) -> Result<Self::Form> {
        Ok((self.descending, self.nulls_first))
    }

    fn from_form((descending, nulls_first): Self::Form) -> Result<Self> {
        Ok(Self { descending, nulls_first })
    }
}

impl<T: Portable> Portable for Arc<T> {
    type Form = T::Form;

    fn to_form(&self) -> Result<Self::Form> {
        T::to_form(self)
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        T::from_form(form).map(Self::new)
    }
}

impl<T: Portable> Portable for Option<T> {
    type Form = Option<T::Form>;

    fn to_form(&self) -> Result<Self::Form> {
        self.as_ref().map(T::to_form).transpose()
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        form.map(T::from_form).transpose()
    }
}

impl<T: Portable> Portable for Vec<T> {
    type Form = Vec<T::Form>;

    fn to_form(&self) -> Result<Self::Form> {
        self.iter().map(T::to_form).collect()
    }

    fn from_form(form: Self::Form) -> Result<Self> {
        form.into_iter().map(T::from_form).collect()
    }
}

impl<K: Clone + Serialize + DeserializeOwned, T: Portable> Portable for (K, T) {
    type Form = (K, T::Form);

    fn to_form(&self) -> Result<Self::Form> {
        Ok((self.0.clone(), self.1.to_form()?))
    }

    fn from_form((key, form): Self::Form) -> Result<Self> {
        Ok((key, T::from_form(form)?))
    }
}
