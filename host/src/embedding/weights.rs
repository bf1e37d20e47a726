//! A model's tensors, read from a safetensors file.

use anyhow::{Context, Result, bail, ensure};
use rten_simd::f16;
use safetensors::{Dtype, SafeTensors};

pub struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        SafeTensors::deserialize(file)
            .map(Self)
            .context("it is cut short, or is another kind of file")
    }

    pub fn tensor(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        self.tensor_as(name, shape, |value| value)
    }

    /// The tensor's values in row-major order, each passed through `convert`.
    pub fn tensor_as<T>(
        &self,
        name: &str,
        shape: &[usize],
        convert: impl Fn(f32) -> T,
    ) -> Result<Vec<T>> {
        // A model that was saved with a task's head has the encoder under this prefix.
        let tensor = self.0.tensor(name).or_else(|_| self.0.tensor(&format!("bert.{name}")));
        let tensor = tensor.ok().with_context(|| format!("it has no tensor {name}"))?;
        let found = tensor.shape();
        ensure!(found == shape, "{name} has the shape {found:?}, but config.json needs {shape:?}");
        let halves = || tensor.data().as_chunks().0.iter().map(|bytes| u16::from_le_bytes(*bytes));
        Ok(match tensor.dtype() {
            Dtype::F32 => {
                let values = tensor.data().as_chunks().0.iter();
                values.map(|bytes| convert(f32::from_le_bytes(*bytes))).collect()
            }
            Dtype::F16 => halves().map(|bits| convert(f16::from_bits(bits).to_f32())).collect(),
            Dtype::BF16 => halves().map(|bits| convert(from_bfloat16(bits))).collect(),
            other => bail!("{name} holds {other:?} values; only F32, F16 and BF16 are supported"),
        })
    }
}

/// The upper half of the float, rounded to the nearest.
pub fn to_bfloat16(value: f32) -> u16 {
    (value.to_bits().saturating_add(0x8000) >> 16) as u16
}

pub fn from_bfloat16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}
