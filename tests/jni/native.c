/* The library that Native.java loads. */
#include <ctype.h>
#include <jni.h>
#include <pthread.h>
#include <stdio.h>

static JavaVM *vm;
static jclass holder;
static jobject kept;

static jint registered(JNIEnv *env, jclass class) { return (*env)->GetVersion(env) >= JNI_VERSION_10; }

JNIEXPORT jint JNI_OnLoad(JavaVM *loaded, void *reserved) {
    JNIEnv *env;
    vm = loaded;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_8);
    holder = (*env)->NewGlobalRef(env, (*env)->FindClass(env, "Native"));
    (*env)->RegisterNatives(env, holder, &(JNINativeMethod){"registered", "()I", registered}, 1);
    return JNI_VERSION_1_8;
}

JNIEXPORT jdouble Java_Native_mix(JNIEnv *env, jclass class, jbyte a, jfloat b, jlong c, jdouble d, jchar e, jshort f,
                                  jint g, jboolean h, jint i, jfloat j, jlong k) {
    return a + 2.0 * b + 3.0 * c + 4 * d + 5 * e + 6 * f + 7.0 * g + 8 * h + 9 * i + 10.0 * j + 11 * k;
}

JNIEXPORT jstring Java_Native_shout(JNIEnv *env, jclass class, jstring text) {
    char copy[64];
    const char *bytes = (*env)->GetStringUTFChars(env, text, NULL);
    snprintf(copy, sizeof copy, "%s %d", bytes, (*env)->GetStringUTFLength(env, text));
    (*env)->ReleaseStringUTFChars(env, text, bytes);
    copy[0] = toupper(copy[0]);
    return (*env)->NewStringUTF(env, copy);
}

JNIEXPORT jint Java_Native_sum(JNIEnv *env, jclass class, jstring text, jint past) {
    jint sum = 0;
    for (jsize at = 0; !(*env)->ExceptionCheck(env) && at < (*env)->GetStringLength(env, text) + past; at++) {
        jchar unit = 0;
        (*env)->GetStringRegion(env, text, at, 1, &unit);
        sum += unit;
    }
    return sum;
}

JNIEXPORT jintArray Java_Native_squares(JNIEnv *env, jclass class, jint count) {
    (*env)->PushLocalFrame(env, 4);
    jintArray array = (*env)->NewIntArray(env, count);
    jint *elements = (*env)->GetIntArrayElements(env, array, NULL);
    for (jint i = 0; i < count; i++) elements[i] = i * i;
    (*env)->ReleaseIntArrayElements(env, array, elements, 0);
    return (*env)->PopLocalFrame(env, array);
}

JNIEXPORT void Java_Native_reverse(JNIEnv *env, jclass class, jlongArray array) {
    jsize length = (*env)->GetArrayLength(env, array);
    jlong *numbers = (*env)->GetPrimitiveArrayCritical(env, array, NULL);
    for (jsize i = 0, j = length - 1; i < j; i++, j--) {
        jlong first = numbers[i];
        numbers[i] = numbers[j];
        numbers[j] = first;
    }
    (*env)->ReleasePrimitiveArrayCritical(env, array, numbers, 0);
}

JNIEXPORT jint Java_Native_overloaded__I(JNIEnv *env, jclass class, jint value) { return -value; }

JNIEXPORT jint Java_Native_overloaded__Ljava_lang_String_2(JNIEnv *env, jclass class, jstring value) {
    return (*env)->GetStringLength(env, value);
}

JNIEXPORT void Java_Native_fail(JNIEnv *env, jclass class, jstring message) {
    const char *bytes = (*env)->GetStringUTFChars(env, message, NULL);
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/IllegalStateException"), bytes);
    (*env)->ReleaseStringUTFChars(env, message, bytes);
}

JNIEXPORT jstring Java_Native_rescue(JNIEnv *env, jclass class, jobject action) {
    (*env)->CallVoidMethod(env, action, (*env)->GetMethodID(env, (*env)->GetObjectClass(env, action), "run", "()V"));
    jthrowable thrown = (*env)->ExceptionOccurred(env);
    (*env)->ExceptionClear(env);
    jclass object = (*env)->FindClass(env, "java/lang/Object");
    return (*env)->CallObjectMethod(env, thrown, (*env)->GetMethodID(env, object, "toString", "()Ljava/lang/String;"));
}

JNIEXPORT void Java_Native_keep(JNIEnv *env, jclass class, jobject object) { kept = (*env)->NewGlobalRef(env, object); }

JNIEXPORT jobject Java_Native_kept(JNIEnv *env, jclass class) { return kept; }

static void *greet(void *unused) {
    JNIEnv *env;
    (*vm)->AttachCurrentThread(vm, (void **)&env, &(JavaVMAttachArgs){JNI_VERSION_1_8, "from C", NULL});
    (*env)->CallStaticVoidMethod(env, holder, (*env)->GetStaticMethodID(env, holder, "greet", "()V"));
    (*vm)->DetachCurrentThread(vm);
    return NULL;
}

JNIEXPORT void Java_Native_fromNewThread(JNIEnv *env, jclass class) {
    pthread_t thread;
    pthread_create(&thread, NULL, greet, NULL);
    pthread_join(thread, NULL);
}

JNIEXPORT jobject Java_Native_buffer(JNIEnv *env, jclass class) {
    static char bytes[] = {3, 5, 8};
    return (*env)->NewDirectByteBuffer(env, bytes, sizeof bytes);
}

JNIEXPORT jobject Java_Native_callBack(JNIEnv *env, jobject this) {
    jfieldID counter = (*env)->GetStaticFieldID(env, holder, "counter", "I");
    (*env)->SetStaticIntField(env, holder, counter, (*env)->GetStaticIntField(env, holder, counter) + 2);
    jdouble scale = (*env)->GetDoubleField(env, this, (*env)->GetFieldID(env, holder, "scale", "D"));
    jmethodID describe = (*env)->GetMethodID(env, holder, "describe", "(IDLjava/lang/String;)Ljava/lang/String;");
    return (*env)->CallObjectMethod(env, this, describe, 7, scale, (*env)->NewStringUTF(env, "text"));
}
