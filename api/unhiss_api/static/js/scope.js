// Drawing sound: waveforms and spectrograms.

const FFT_SIZE = 1024;
const RANGE_DB = 70;
export const TOP_HZ = 8000;
const PALETTE = [[8, 6, 24], [60, 16, 110], [150, 44, 126], [236, 90, 92], [254, 184, 118], [252, 253, 200]];

const angles = Array.from({ length: FFT_SIZE / 2 }, (_, k) => (-2 * Math.PI * k) / FFT_SIZE);
const [cosines, sines] = [Math.cos, Math.sin].map((wave) => Float32Array.from(angles, wave));
const hann = Float32Array.from({ length: FFT_SIZE }, (_, n) => Math.sin((Math.PI * n) / FFT_SIZE) ** 2);
const reversed = Uint16Array.from(hann, (_, n) => parseInt([...(n + FFT_SIZE).toString(2).slice(1)].reverse().join(""), 2));

/** In place, from input in bit-reversed order. */
function fft(real, imaginary) {
  for (let half = 1; half < FFT_SIZE; half *= 2) {
    for (let start = 0; start < FFT_SIZE; start += 2 * half) {
      for (let a = start, k = 0; a < start + half; a++, k += FFT_SIZE / (2 * half)) {
        const b = a + half;
        const x = real[b] * cosines[k] - imaginary[b] * sines[k];
        const y = real[b] * sines[k] + imaginary[b] * cosines[k];
        real[b] = real[a] - x;
        imaginary[b] = imaginary[a] - y;
        real[a] += x;
        imaginary[a] += y;
      }
    }
  }
}

/** Powers summed over channels, as {columns, rows, power}. */
export function spectrogram(channels, rate, columns) {
  const rows = Math.min(FFT_SIZE / 2, Math.round((TOP_HZ / rate) * FFT_SIZE));
  const [power, real, imaginary] = [columns * rows, FFT_SIZE, FFT_SIZE].map((size) => new Float32Array(size));
  for (const samples of channels) {
    for (let column = 0; column < columns; column++) {
      const start = Math.round(((column + 0.5) * samples.length) / columns) - FFT_SIZE / 2;
      for (let n = 0; n < FFT_SIZE; n++) real[reversed[n]] = (samples[start + n] ?? 0) * hann[n];
      fft(real, imaginary.fill(0));
      for (let bin = 0; bin < rows; bin++) power[(rows - 1 - bin) * columns + column] += real[bin] ** 2 + imaginary[bin] ** 2;
    }
  }
  return { columns, rows, power };
}

export const highest = (values) => values.reduce((most, value) => Math.max(most, value), 1e-12);

export function drawSpectrogram(canvas, { columns, rows, power }, topPower) {
  const image = new ImageData(columns, rows);
  power.forEach((value, index) => {
    const place = Math.min(0.999, Math.max(0, 1 + (10 * Math.log10(value / topPower)) / RANGE_DB)) * (PALETTE.length - 1);
    const [from, to] = [PALETTE[Math.floor(place)], PALETTE[Math.floor(place) + 1]];
    for (let part = 0; part < 3; part++) image.data[4 * index + part] = from[part] + (to[part] - from[part]) * (place % 1);
    image.data[4 * index + 3] = 255;
  });
  Object.assign(canvas, { width: columns, height: rows }).getContext("2d").putImageData(image, 0, 0);
}

export function peaks(channels, columns) {
  const result = new Float32Array(columns);
  for (const samples of channels) {
    for (let n = 0; n < samples.length; n++) {
      const column = Math.floor((n * columns) / samples.length);
      result[column] = Math.max(result[column], Math.abs(samples[n]));
    }
  }
  return result;
}

/** One waveform in colour, in front of the original in grey. */
export function drawWaveform(canvas, original, shown) {
  const [height, top, style] = [180, Math.max(highest(original), highest(shown)), getComputedStyle(canvas)];
  const context = Object.assign(canvas, { width: original.length, height }).getContext("2d");
  for (const [values, colour] of [[original, "--trace"], [shown, "--accent"]]) {
    context.fillStyle = style.getPropertyValue(colour);
    values.forEach((value, x) => {
      const size = Math.max(1, (0.94 * height * value) / top);
      context.fillRect(x, (height - size) / 2, 1, size);
    });
  }
}
