//! The BERT encoder's forward pass, for one text. A matrix is a slice with a row for each token.

use anyhow::Result;
use rten_gemm::{BiasVector, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Normalize, NormalizeOptions, Softmax, Sum, SumSquareSub};

use super::{
    config::Encoder,
    weights::{Weights, from_bfloat16, to_bfloat16},
};

const SHAPES_FIT: &str = "every shape was checked when the model was loaded";

pub struct Bert {
    width: usize,
    heads: usize,
    /// This is half or more of a small model, so it is kept as 16-bit floats.
    token_vectors: Vec<u16>,
    /// With the vector of the first segment added, since a text is always one segment.
    position_vectors: Vec<f32>,
    input_norm: LayerNorm,
    layers: Vec<Layer>,
}

struct Layer {
    /// The three projections side by side, so that one multiplication does them all.
    query_key_value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

struct Linear {
    inputs: usize,
    /// Laid out once for the processor's kernel, and not at each multiplication.
    weight: PackedBMatrix<f32>,
    bias: Vec<f32>,
}

struct LayerNorm {
    scale: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Bert {
    pub fn new(config: &Encoder, weights: &Weights) -> Result<Self> {
        let width = config.hidden_size;
        let table = |name: &str| format!("embeddings.{name}_embeddings.weight");
        let segments = weights.tensor(&table("token_type"), &[config.type_vocab_size, width])?;
        let mut position_vectors =
            weights.tensor(&table("position"), &[config.max_position_embeddings, width])?;
        for (value, segment) in position_vectors.iter_mut().zip(segments[..width].iter().cycle()) {
            *value += segment;
        }
        let layers = (0..config.num_hidden_layers).map(|index| Layer::new(config, weights, index));
        let vocabulary = [config.vocab_size, width];
        Ok(Self {
            width,
            heads: config.num_attention_heads,
            token_vectors: weights.tensor_as(&table("word"), &vocabulary, to_bfloat16)?,
            position_vectors,
            input_norm: LayerNorm::new(config, weights, "embeddings")?,
            layers: layers.collect::<Result<_>>()?,
        })
    }

    /// The last layer's vector for each token.
    pub fn forward(&self, tokens: &[u32]) -> Vec<f32> {
        let mut states = self.input_vectors(tokens);
        if states.is_empty() {
            return states;
        }
        let gemm = GemmExecutor::new();
        self.input_norm.apply(&mut states);
        for layer in &self.layers {
            let attended = self.attend(&gemm, &layer.query_key_value.apply(&gemm, &states));
            layer.attention_output.add_to(&gemm, &attended, &mut states);
            layer.attention_norm.apply(&mut states);

            let mut expanded = layer.intermediate.apply(&gemm, &states);
            Gelu {}.map_mut(&mut expanded);
            layer.output.add_to(&gemm, &expanded, &mut states);
            layer.output_norm.apply(&mut states);
        }
        states
    }

    fn input_vectors(&self, tokens: &[u32]) -> Vec<f32> {
        let known = |token: &u32| self.token_vectors.chunks_exact(self.width).nth(*token as usize);
        let positions = self.position_vectors.chunks_exact(self.width);
        let mut vectors = Vec::with_capacity(tokens.len() * self.width);
        for (token, position) in tokens.iter().filter_map(known).zip(positions) {
            let pairs = token.iter().zip(position);
            vectors.extend(pairs.map(|(token, position)| from_bfloat16(*token) + position));
        }
        vectors
    }

    /// Multi-head self-attention. Each row of `projected` holds a query, a key and a value.
    fn attend(&self, gemm: &GemmExecutor, projected: &[f32]) -> Vec<f32> {
        let (width, head_width) = (self.width, self.width / self.heads);
        let tokens = projected.len() / (3 * width);
        let mut attended = vec![0.0; tokens * width];
        let (mut scores, mut mixed) = (vec![0.0; tokens * tokens], vec![0.0; tokens * head_width]);
        for start in (0..width).step_by(head_width) {
            let [queries, keys, values] = [0, width, 2 * width].map(|part| {
                let columns = &projected[part + start..];
                Matrix::from_slice_with_strides([tokens, head_width], columns, [3 * width, 1])
                    .expect(SHAPES_FIT)
            });
            multiply(gemm, queries, keys.transposed(), (head_width as f32).powf(-0.5), &mut scores);
            for row in scores.chunks_exact_mut(tokens) {
                Softmax::new_mut(row).dispatch();
            }
            multiply(
                gemm,
                Matrix::from_data([tokens, tokens], &scores[..]),
                values,
                1.0,
                &mut mixed,
            );
            for (row, head) in attended.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width))
            {
                row[start..start + head_width].copy_from_slice(head);
            }
        }
        attended
    }
}

impl Layer {
    fn new(config: &Encoder, weights: &Weights, index: usize) -> Result<Self> {
        let (width, expanded) = (config.hidden_size, config.intermediate_size);
        let path = |name: &str| format!("encoder.layer.{index}.{name}");
        let dense = |name, shape| Linear::new(weights, &[path(&format!("{name}.dense"))], shape);
        let projections =
            ["query", "key", "value"].map(|name| path(&format!("attention.self.{name}")));
        Ok(Self {
            query_key_value: Linear::new(weights, &projections, [width, width])?,
            attention_output: dense("attention.output", [width, width])?,
            attention_norm: LayerNorm::new(config, weights, &path("attention.output"))?,
            intermediate: dense("intermediate", [expanded, width])?,
            output: dense("output", [width, expanded])?,
            output_norm: LayerNorm::new(config, weights, &path("output"))?,
        })
    }
}

impl Linear {
    /// One layer whose outputs are those of all the named ones.
    fn new(weights: &Weights, names: &[String], [outputs, inputs]: [usize; 2]) -> Result<Self> {
        let (mut weight, mut bias) = (Vec::new(), Vec::new());
        for name in names {
            weight.extend(weights.tensor(&format!("{name}.weight"), &[outputs, inputs])?);
            bias.extend(weights.tensor(&format!("{name}.bias"), &[outputs])?);
        }
        let weight = Matrix::from_data([bias.len(), inputs], &weight[..]);
        Ok(Self { inputs, weight: GemmExecutor::<f32>::new().prepack_b(weight.transposed()), bias })
    }

    fn apply(&self, gemm: &GemmExecutor, input: &[f32]) -> Vec<f32> {
        let mut output = vec![0.0; input.len() / self.inputs * self.bias.len()];
        self.add_to(gemm, input, &mut output);
        output
    }

    /// Adds the result to `output`, which makes a residual connection free.
    fn add_to(&self, gemm: &GemmExecutor, input: &[f32], output: &mut [f32]) {
        let input = Matrix::from_data([input.len() / self.inputs, self.inputs], input);
        let bias = Some(BiasVector::Row(&self.bias));
        let options = GemmOptions { beta: 1.0, bias, ..GemmOptions::default() };
        gemm.gemm(output, GemmInputA::Unpacked(input), GemmInputB::Packed(&self.weight), options)
            .expect(SHAPES_FIT);
    }
}

impl LayerNorm {
    fn new(config: &Encoder, weights: &Weights, parent: &str) -> Result<Self> {
        let part =
            |name| weights.tensor(&format!("{parent}.LayerNorm.{name}"), &[config.hidden_size]);
        Ok(Self { scale: part("weight")?, bias: part("bias")?, epsilon: config.layer_norm_eps })
    }

    fn apply(&self, states: &mut [f32]) {
        let width = self.scale.len();
        for row in states.chunks_exact_mut(width) {
            let mean = Sum::new(row).dispatch() / width as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / width as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.scale),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
    }
}

fn multiply(gemm: &GemmExecutor, left: Matrix, right: Matrix, scale: f32, output: &mut [f32]) {
    let options = GemmOptions { alpha: scale, ..GemmOptions::default() };
    gemm.gemm(output, GemmInputA::Unpacked(left), GemmInputB::Unpacked(right), options)
        .expect(SHAPES_FIT);
}
